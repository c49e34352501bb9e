"""SAM2 carries a box through a video, and Grounding DINO proposes one from a sentence."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from stg.data.boxes import confine
from stg.data.clip import Clip
from stg.data.decode import Picture
from stg.data.types import Floats, Interval, Tube
from stg.data.video import frame_times, read_frames
from stg.models.hub import checkpoint_folder

TRACKER = "facebook/sam2.1-hiera-tiny"
DETECTOR = "IDEA-Research/grounding-dino-tiny"


@cache
def _load(name: str, model_class: str, processor_class: str) -> tuple[Any, Any]:
    import transformers

    from stg.models.device import choose_device, for_inference, quiet_transformers

    quiet_transformers()
    folder = checkpoint_folder(name)
    model = getattr(transformers, model_class).from_pretrained(folder)
    processor = getattr(transformers, processor_class).from_pretrained(folder)
    if model_class == "Sam2VideoModel":
        return for_inference(model, choose_device()), processor
    return model.to(choose_device()), processor  # it reads its layers' weights, so none is packed


def track(tracker: str, clip: Clip, times_s: Floats, box_xyxy: Floats) -> Iterator[Floats | None]:
    """The target's box at each time, given its box at the first. None where it is hidden."""
    import torch

    model, processor = _load(tracker, "Sam2VideoModel", "Sam2VideoProcessor")
    session = processor.init_video_session(inference_device=model.device)
    size_hw = clip.size_wh[::-1]
    processor.add_inputs_to_inference_session(
        session, 0, 1, input_boxes=[[np.asarray(box_xyxy, float).tolist()]], original_size=size_hw
    )
    for index, picture in enumerate(read_frames(clip, times_s)):
        pixels = processor(images=picture, return_tensors="pt").pixel_values[0].to(model.device)
        with torch.inference_mode():
            logits = model(inference_session=session, frame=pixels, frame_idx=index).pred_masks
            mask = processor.post_process_masks([logits], [size_hw])[0][0, 0].cpu().numpy()
        # The session would keep every frame, at 12 MB each, and all that it derived from them.
        session.processed_frames[index] = torch.empty(0)
        session.output_dict_per_obj[0]["non_cond_frame_outputs"].pop(index - 32, None)
        ys, xs = np.nonzero(mask)
        yield np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], float) if len(xs) else None


def tracking_times(clip: Clip, window: Interval, fps: float) -> Floats:
    """The window's first and last frame, and those at this rate between them."""
    return np.union1d(
        frame_times(clip, fps=fps, window=window), frame_times(clip, window=window)[[0, -1]]
    )


def carry(tracker: str, clip: Clip, keys: Tube, interval: Interval, fps: float) -> Tube:
    """The key boxes, each followed by tracked ones until the next."""
    boxes = dict(zip(keys.times_s.tolist(), keys.boxes_xyxy, strict=True))
    starts_s, grid_s = sorted(boxes), tracking_times(clip, interval, fps)
    for start_s, end_s in zip(starts_s, [*starts_s[1:], np.inf], strict=True):
        between_s = grid_s[(grid_s > start_s + 1e-3) & (grid_s < end_s - 1e-3)]
        if len(between_s):
            _, *found = track(tracker, clip, np.r_[start_s, between_s], boxes[start_s])
            boxes |= {t: x for t, x in zip(between_s.tolist(), found, strict=True) if x is not None}
    return Tube.of(sorted(boxes), [boxes[time_s] for time_s in sorted(boxes)])


def detect(detector: str, picture: Picture, text: str, threshold: float) -> Floats | None:
    """The most confident box. The paper's pipeline takes the first that is listed."""
    import torch

    model, processor = _load(detector, "AutoModelForZeroShotObjectDetection", "AutoProcessor")
    phrase = text.strip().rstrip(".").lower() + "."  # the form that it was trained on
    inputs = processor(images=picture, text=phrase, return_tensors="pt").to(model.device)
    with torch.inference_mode():
        (found,) = processor.post_process_grounded_object_detection(
            model(**inputs), inputs.input_ids, threshold, threshold, [picture.shape[:2]]
        )
    if not len(found["scores"]):
        return None
    best = found["boxes"][found["scores"].argmax()].cpu().numpy().astype(float)
    return confine(best, (picture.shape[1], picture.shape[0]))
