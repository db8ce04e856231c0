"""From the bytes of each kind of file to a table. `files.py` is the gateway."""
