"""Reinforcement-learning environments with an answer key.

Importing qcade only registers its Gymnasium ids. The names in `__init__.pyi` load on first use.
"""

import lazy_loader

from qcade.envs.registration import register

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register()
