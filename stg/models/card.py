"""What can be known of a model without loading it."""

import math
import os
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

from stg.data.digest import digest
from stg.data.errors import SetupError
from stg.data.files import read_json
from stg.data.video import fit_size
from stg.models.families import FAMILIES, Family
from stg.models.hub import config_path, revision_of
from stg.models.roster import SMALL, WHOLE_VIDEO, Entry, find_entry
from stg.models.settings import Convention, ModelSettings


@dataclass(frozen=True)
class ModelCard:
    entry: Entry
    convention: Convention
    identity: dict[str, Any]  # names the weights, wherever they are kept
    family: Family | None = None  # None for an endpoint
    encoder_px: int = 0  # the vision encoder's own side

    @property
    def input_mode(self) -> str:
        return "timestamped images" if self.entry.route == "openai" else "video"

    def shown_size(
        self, size_wh: tuple[int, int], long_side: int | None, max_pixels: int | None
    ) -> tuple[int, int]:
        """The size at which the model sees such a frame. Frames are resized once, to this."""
        shape = self.family.shape if self.family else "any"
        step = self.family.token_px if self.family else max(2, self.entry.token_px)
        if shape == "fixed":
            return self.encoder_px, self.encoder_px
        if shape == "square":
            side = long_side or self.encoder_px
            if side % step or side > self.encoder_px:
                raise SetupError(
                    f"long_side is {side}, but {self.entry.id} takes only multiples of {step} "
                    f"up to {self.encoder_px}."
                )
            return side, side
        width, height = fit_size(size_wh, long_side or max(size_wh), step)
        if max_pixels and width * height > max_pixels:
            shrink = math.sqrt(max_pixels / math.prod(size_wh))
            width, height = (max(1, int(side * shrink / step)) * step for side in size_wh)
        return width, height


def describe(settings: ModelSettings) -> ModelCard:
    prefix, _, rest = settings.model.partition(":")
    remote = prefix in ("openai", "gemini")
    name = rest if remote else settings.model
    entry = find_entry(name)
    if remote or (entry and entry.route in ("openai", "gemini")):
        return _endpoint_card(settings, name, prefix if remote else None, entry)
    if entry and entry.route != "local":
        raise SetupError(
            f"transformers does not run {entry.id}. Serve it and set model=openai:{entry.id} with "
            "base_url, or score its own code's predictions with `stg score`."
        )
    name = entry.id if entry else name
    config = read_json(config_path(name, settings.revision))
    family = FAMILIES.get(config.get("model_type"))
    if family is None:
        raise SetupError(
            f"{name} is a {config.get('model_type')!r} model; the local engine runs "
            f"{', '.join(FAMILIES)}. Serve it, then set model=openai:NAME, base_url and convention."
        )
    side = config.get("vision_config", {}).get("image_size", 0)
    identity: dict[str, Any] = {"revision": revision_of(name, settings.revision)}
    if settings.adapter:
        identity["adapter"] = revision_of(settings.adapter)
    small = config["model_type"] == "smolvlm"
    entry = entry or (Entry(name, "local", None, SMALL, SMALL) if small else Entry(name, "local"))
    convention = settings.convention or family.convention
    identity |= {"convention": convention, "framing": [asdict(entry.tubes), asdict(entry.knowshow)]}
    return ModelCard(
        entry, convention, identity, family, side[0] if isinstance(side, list) else side
    )


def _endpoint_card(
    settings: ModelSettings, name: str, route: Any, known: Entry | None
) -> ModelCard:
    if route == "gemini" and known is None:
        known = Entry(name, route, "yxyx-1000", WHOLE_VIDEO)
    convention = settings.convention or (known and known.convention)
    if not convention:
        raise SetupError(
            f"How does {name} write boxes? "
            f"Set convention to one of {', '.join(get_args(Convention))}."
        )
    if settings.adapter:
        raise SetupError("An adapter needs a local model, not an endpoint.")
    known = known or Entry(name, route)
    entry = replace(known, route=route or known.route)
    # Two servers may serve different weights under one name.
    server = digest(settings.base_url or os.environ.get("OPENAI_BASE_URL"))
    identity = asdict(entry) | {"revision": settings.revision, "server": server}
    return ModelCard(entry, convention, identity)
