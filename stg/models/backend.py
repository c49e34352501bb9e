"""Opens the back end that serves a model."""

import gc

from stg.data.errors import SetupError
from stg.models.card import describe
from stg.models.request import Backend
from stg.models.settings import ModelSettings

_loaded: dict[str, Backend] = {}


def open_backend(settings: ModelSettings) -> Backend:
    """The last local model stays loaded; another one takes its place in memory."""
    card = describe(settings)
    try:
        if card.entry.route == "openai":
            from stg.models.endpoints.openai import OpenAIBackend

            return OpenAIBackend(settings, card)
        if card.entry.route == "gemini":
            from stg.models.endpoints.gemini import GeminiBackend

            return GeminiBackend(settings, card)
    except ImportError as error:
        raise SetupError(f'{error}. Run: pip install ".[{card.entry.route}]"') from error
    from stg.models.local.engine import Engine
    from stg.models.local.network import load_network

    if (key := f"{settings!r} {card.identity}") not in _loaded:
        unload()
        _loaded[key] = Engine(load_network(settings), settings.batch_size)
    return _loaded[key]


def unload() -> None:
    _loaded.clear()
    gc.collect()
