"""Terms of the first level beyond the response and time models. Each file here adds one."""

from irtempo.model.plugin import import_plugins

import_plugins(__name__, __path__)
