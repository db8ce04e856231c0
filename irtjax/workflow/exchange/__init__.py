"""Tables of item parameters, in the forms that other programs and published banks use."""
