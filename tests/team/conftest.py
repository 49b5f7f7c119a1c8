from team.fixtures import postgres, s3, s3_server  # noqa: F401
from team.warehouse import warehouse  # noqa: F401
