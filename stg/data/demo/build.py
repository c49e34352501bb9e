"""`demo:NAME[,seed=0,test_videos=5,train_videos=6]`: generated once, then kept in the cache."""

from pathlib import Path

from filelock import FileLock
from pydantic import NonNegativeInt, PositiveInt

from stg.data.cache import cache_dir
from stg.data.digest import digest
from stg.data.files import validated
from stg.data.settings import Settings


class DemoSettings(Settings):
    seed: NonNegativeInt = 0
    test_videos: PositiveInt = 5  # in each domain or scene
    train_videos: PositiveInt = 6


def demo_folder(name_and_options: str) -> Path:
    name, *options = name_and_options.split(",")
    values = {key.strip(): value for key, _, value in (x.partition("=") for x in options)}
    settings = validated(DemoSettings, values, f"demo:{name_and_options}")
    code = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))]
    folder = cache_dir() / "demo" / f"{name}-{digest(settings.identity(), code)[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / ".complete").exists():
            from stg.data.demo import anyground, knowshow

            if name == "anyground":
                anyground.generate(folder, **settings.model_dump())
            else:
                knowshow.generate(folder, settings.seed, settings.test_videos)
            (folder / ".complete").touch()
    return folder
