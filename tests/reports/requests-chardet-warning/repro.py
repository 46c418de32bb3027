"""Importing should be silent. The exit status is 0 either way."""

import requests
