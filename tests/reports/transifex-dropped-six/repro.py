"""Import the API client. No request is made."""

import transifex.api
