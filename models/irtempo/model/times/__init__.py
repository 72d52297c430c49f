"""Models of the time given speed. Every module here is a plug-in, found by its being here."""

from irtempo.model.plugin import import_plugins

import_plugins(__name__, __path__)
