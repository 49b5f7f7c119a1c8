from integrations.conftest import no_proxy, receiver  # noqa: F401
from team.fixtures import postgres, s3, s3_server  # noqa: F401
