"""Make a script smaller while it still shows the same bug."""
