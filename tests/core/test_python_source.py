"""What a Python model's fingerprint ignores. The lines below are the same on every version of Python."""

import pytest

from lakegate.models.python_source import normalized_lines


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ('"""Doc \n\nstring."""\n\nx = 1  # why \n', ["x = 1"]),
        ('x = """a\nb"""  \n', ['x = """a', 'b"""']),
        ('x = """a \n\n# b"""  # why\n', ['x = """a ', "", '# b"""']),
        ('x = f"""a \n\n{ {1: 2}[1]!r:>{3}} \n"""\n', ['x = f"""a ', "", "{ {1: 2}[1]!r:>{3}} ", '"""']),
        ('x = f"""{f"{1}"} \n{1 + \n\n2}"""\n', ['x = f"""{f"{1}"} ', "{1 + ", "", '2}"""']),
        ('x = ("a"  \n\n  "b")\n', ['x = ("a"', '  "b")']),
        ('"""Doc\n"""; x = b"""a \n"""\n', ['; x = b"""a ', '"""']),
        ('x = """a\r\nb \r\n"""\r\n', ['x = """a', "b ", '"""']),
    ],
)
def test_whitespace_counts_only_inside_strings(source, lines):
    assert normalized_lines(source) == lines
