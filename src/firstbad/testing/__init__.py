"""Judge this case with these pins: the one path that every command takes."""
