"""What a bank holds, its tables, and how one is made, saved and loaded."""
