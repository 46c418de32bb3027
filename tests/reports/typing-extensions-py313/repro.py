"""Declare a parameter specification through the backport."""

import typing_extensions

print(typing_extensions.ParamSpec("Arguments"))
