import pytest

from fstlm.base.errors import FstlmError
from fstlm.text.tables import parse_table, read_table

KNOWN = ("id", "ref", "turn_state")


@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_titles_quotes_and_empty_rows_keep_their_line_numbers(write, mark, encoding):
    text = 'Calls, May|||\r\n|||\r\nID| Ref |Turn State\r\n1|"a, b; ""c""\r\nd"|x\r\n\r\n2|é\r\n'
    table = read_table(write("turns.csv", text.replace("|", mark).encode(encoding)), known_columns=KNOWN)
    assert (table.header, table.separator) == (KNOWN, mark)
    assert table.rows == [["1", 'a, b; "c"\nd', "x"], ["2", "é", ""]]
    assert table.lines == [4, 7]


def test_without_a_header_every_row_is_kept():
    table = parse_table("smith, john;1,5\nann;2\n", "t.csv", KNOWN)
    assert (table.header, table.rows) == (None, [["smith, john", "1,5"], ["ann", "2"]])
    assert parse_table("sep=|\na,b|c\n", "t.csv").rows == [["a,b", "c"]]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "", "-2"], [1.5, None, -2]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1.234", "1e-3"], [1.234, 0.001]),
        (["1,234,567", "1 200", "5%"], [1234567, 1200, 0.05]),
    ],
)
def test_a_column_settles_its_decimal_mark(cells, numbers):
    assert parse_table("".join(f"x;{cell}\n" for cell in cells), "t.csv").numbers(1) == numbers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;1\nb;1,234\n", ":2: 1,234 could have a decimal comma"),
        ("a;1,5\nb;2.5\n", ":2: '2.5' does not write its decimals"),
        ("a;1e999\n", "too large"),
        ('a,1\n"b,2\nc,3\n', ":2: a quote is never closed"),
        ("id,ref\n1,yes, please\n", ":2: the row has 3 cells"),
        ("a,1\nb;2\nc,3\n", ":2: this row is split by semicolons"),
    ],
)
def test_an_ambiguous_table_gets_a_message(text, message):
    with pytest.raises(FstlmError, match=message):
        parse_table(text, "t.csv", KNOWN).numbers(1)
