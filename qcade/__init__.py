"""Reinforcement-learning environments with an answer key.

Importing qcade only registers its Gymnasium ids. The names in `__init__.pyi` load on first use.
"""

import os

import lazy_loader

# In a clone on Windows, git makes text files of the links to envs/, agents/ and benchmarks/.
if os.path.isfile(os.path.join(__path__[0], "envs")):
    __path__.append(os.path.dirname(__path__[0]))

from qcade.envs.registration import register

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register()
