"""A program that takes a workbook on stdin, and prints one sheet as CSV or a list of them all.

The library ends its process when a workbook asks for more memory than there is, as one does with
a single cell in its far corner. So it runs apart, with a cap, and imports nothing from irtjax.
"""

import csv
import io
import json
import sys
from contextlib import suppress
from typing import Any

REFUSED = 3


def _cap_memory(most: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no caps, and a lower one may be set
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _in_use(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = (
        book.get_sheet_by_name(each.name)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    )
    return [sheet.name for sheet in shown if sheet.height]


def _write(sheet: Any, out: io.TextIOWrapper) -> None:
    """Each row goes on the line of its number."""
    from python_calamine import CellError

    def shown(cell: Any) -> Any:
        # Every number is a float, of which a spreadsheet keeps 15 digits.
        if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
            return int(cell)
        return cell.value if type(cell) is CellError else cell

    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    csv.writer(out, lineterminator="\n").writerows(map(shown, row) for row in rows)


def main() -> None:
    """The arguments are the cap in bytes, and a question.

    That is JSON: the name of a sheet, null for all their names, or true for those in use.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    _cap_memory(int(sys.argv[1]))
    name, out = json.loads(sys.argv[2]), io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        if name is None:
            json.dump(book.sheet_names, out)
        elif name is True:
            json.dump(_in_use(book), out)
        else:
            _write(book.get_sheet_by_name(name), out)
    except CalamineError as error:
        out.write(str(error))
        sys.exit(REFUSED)
    finally:
        out.flush()


if __name__ == "__main__":
    main()
