"""Files written byte by byte, in forms that the usual libraries do not write."""

import lzma
import zlib
from itertools import chain

from gating import zipped

HEADER_ROW = b'<row><c t="str"><v>id</v></c><c t="str"><v>note</v></c></row>'
_SCHEMAS = b"http://schemas.openxmlformats.org"
_RELATION = _SCHEMAS + b"/officeDocument/2006/relationships"
_NAMES = b'xmlns="%b/spreadsheetml/2006/main" xmlns:r="%b"' % (_SCHEMAS, _RELATION)
_LINK = b'<Relationships><Relationship Id="a" Type="%b/%b" Target="%b"/></Relationships>'


def sheet_parts(rows, strings=(), top=b"", bottom=b"", counts=b"", book=b"", styles=b""):
    """The parts of an .xlsx file of one sheet, each as pieces of XML."""
    return {
        "_rels/.rels": [_LINK % (_RELATION, b"officeDocument", b"xl/workbook.xml")],
        "xl/_rels/workbook.xml.rels": [_LINK % (_RELATION, b"worksheet", b"worksheets/sheet1.xml")],
        "xl/workbook.xml": [
            b'<workbook %b>%b<sheets><sheet name="S" r:id="a"/></sheets></workbook>' % (_NAMES, book)
        ],
        "xl/styles.xml": [b"<styleSheet %b>%b</styleSheet>" % (_NAMES, styles)],
        "xl/sharedStrings.xml": chain([b"<sst %b %b>" % (_NAMES, counts)], strings, [b"</sst>"]),
        "xl/worksheets/sheet1.xml": chain(
            [b"<worksheet %b>%b<sheetData>" % (_NAMES, top)], rows, [b"</sheetData>%b</worksheet>" % bottom]
        ),
    }


def xlsx(rows, strings=b"", respell=bytes, **xml):
    """An .xlsx file with the columns `id` and `note`. Each part goes through `respell`."""
    parts = sheet_parts([HEADER_ROW, rows], [strings], **xml)
    return zipped({name: respell(b"".join(pieces)) for name, pieces in parts.items()})


def zstd_with_window(data, bits, repeats=0):
    """A frame that states no size, as `zstd --long` writes from a pipe. Each repeat adds 128 KiB of LF."""
    header = b"\x28\xb5\x2f\xfd\0" + bytes([(bits - 10) << 3])
    run = ((1 << 20) | 2).to_bytes(3, "little") + b"\n"
    return header + run * repeats + ((len(data) << 3) | 1).to_bytes(3, "little") + data


def xz_with_dictionary(data, bits):
    packed = bytearray(lzma.compress(data, preset=0))
    packed[16] = 2 * (bits - 12)  # In the block's header, which ends in its checksum.
    packed[20:24] = zlib.crc32(packed[12:20]).to_bytes(4, "little")
    return bytes(packed)
