"""From files, frames and arrays to validated responses."""
