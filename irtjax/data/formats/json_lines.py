"""JSON Lines, with an object for each subject as py-irt has them, or for each row of a table."""

import json
from typing import Any

import pandas as pd

from irtjax.errors import InputError


def parse_json_lines(text: str, origin: object) -> pd.DataFrame:
    """A subject's `responses` become rows with the columns `item` and `resp`."""
    records, lengths, items, codes = [], [], list[Any](), list[Any]()
    is_by_subject = False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        record = _record(line, f"Line {number} of {origin}")
        is_by_subject |= isinstance(answers := record.get("responses"), tuple)
        # A subject with no responses keeps a row.
        pairs = (record.pop("responses") if isinstance(answers, tuple) else ()) or [(None, None)]
        if any(isinstance(code, tuple | list) for _, code in pairs):
            raise InputError(f"Line {number} of {origin} has a response that is not one value.")
        records.append({name: x for name, x in record.items() if not isinstance(x, tuple | list)})
        lengths.append(len(pairs))
        items.extend(item for item, _ in pairs)
        codes.extend(code for _, code in pairs)
    frame = pd.DataFrame(records, dtype=object)
    if "subject_id" in frame:
        frame.insert(0, "subject_id", frame.pop("subject_id"))
    elif is_by_subject and "id" not in frame:
        frame.insert(0, "id", range(len(frame)))
    if not is_by_subject:
        return frame
    frame = frame.loc[frame.index.repeat(lengths)].reset_index(drop=True)
    return frame.assign(item=pd.Series(items, dtype=object), resp=pd.Series(codes, dtype=object))


def _record(line: str, where: str) -> dict[str, Any]:
    """Objects within it are tuples of pairs, so that an item that occurs twice is noticed."""
    try:
        pairs = json.loads(line, object_pairs_hook=tuple)
    except ValueError, RecursionError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise InputError(
            f"{where} is not a JSON object. Each line needs one, such as "
            '{"subject_id": "a", "responses": {"q1": 1, "q2": 0}}.'
        )
    return dict(pairs)
