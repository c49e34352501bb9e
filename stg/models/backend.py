"""Opens the back end that serves a model."""

import gc

from stg.data.errors import SetupError
from stg.models.card import describe
from stg.models.hub import weight_bytes
from stg.models.request import Backend
from stg.models.settings import ModelSettings

_SMALL_BYTES = 1.5e9  # such a model fits anywhere, so torch need not be imported to ask
_loaded: dict[tuple[ModelSettings, str], Backend] = {}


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

    if (key := (settings, str(card.identity))) not in _loaded:
        unload()
        _loaded[key] = Engine(load_network(settings), settings.batch_size)
    return _loaded[key]


def check_model(settings: ModelSettings, here: bool = True) -> None:
    """Raises if a model cannot be had or, to run `here`, held. No weights are loaded."""
    card = describe(settings)
    if card.family is None:
        open_backend(settings)
    elif here and (stored := weight_bytes(card.entry.id, settings.revision)) > _SMALL_BYTES:
        from stg.models.device import choose_device, choose_dtype, free_bytes

        device = choose_device(settings.device)
        needed = (
            1.15 * stored / 2 * choose_dtype(settings.dtype, device).itemsize
        )  # stored in 16 bits
        if needed > (free := free_bytes(device)):
            raise SetupError(
                f"It needs about {needed / 1e9:.0f} GB on {device}, where {free / 1e9:.0f} GB are "
                "free. Use a larger GPU, a smaller model or an endpoint."
            )


def unload() -> None:
    _loaded.clear()
    gc.collect()
