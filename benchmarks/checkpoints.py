"""Checkpoints of the real model classes with random weights, for families that are too large."""

from pathlib import Path
from typing import Any

import torch
import transformers as tf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from stg.methods import questions

_SPECIAL = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}
_OTHER_SPECIAL = {
    "internvl": {
        "start_image_token": "<img>",
        "end_image_token": "</img>",
        "context_image_token": "<IMG_CONTEXT>",
        "video_token": "<video>",
    },
    "llava_onevision": {"image_token": "<image>", "video_token": "<video>"},
    "ovis2_5": {
        "image_token": "<image>",
        "video_token": "<video>",
        **{
            f"{kind}_{end}_token": f"<{kind}_{end}>"
            for kind in ("image", "video")
            for end in ("start", "end")
        },
    },
}
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% for part in message.content %}"
    "{% if part.type == 'video' %}VIDEO{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TINY_TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    # Wide enough that attention and replies depend on the input.
    "initializer_range": 0.15,
}
_TINY_VISION = {"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.1}


def _tokenizer(special: dict[str, str]) -> Any:
    """Byte-level BPE, trained on our own prompts so that they take a natural number of tokens."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=1000, initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([Path(questions.__file__).read_text(encoding="utf-8")], trainer)
    bpe.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>", *special.values()])
    from tokenizers.decoders import ByteLevel

    bpe.decoder = ByteLevel()
    return tf.TokenizersBackend(
        tokenizer_object=bpe,
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
        extra_special_tokens=special,
    )


def random_checkpoint(
    family: str, text: dict[str, Any] | None = None, vision: dict[str, Any] | None = None
) -> tuple[Any, Any]:
    """A model and its processor, on torch's default device. `text` and `vision` change sizes."""
    special = _OTHER_SPECIAL.get(family, _SPECIAL)
    tokenizer = _tokenizer(special)
    ids = {f"{name}_id": tokenizer.convert_tokens_to_ids(token) for name, token in special.items()}
    text = TINY_TEXT | {"vocab_size": len(tokenizer), "bos_token_id": None} | (text or {})
    text |= {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": None}
    vision, width = _TINY_VISION | (vision or {}), text["hidden_size"]
    half = width // text["num_attention_heads"] // 2
    rope = {
        "rope_type": "default",
        "rope_theta": 1e6,
        "mrope_section": [half // 4, *[half * 3 // 8] * 2],
    }
    wrapped = (
        "<|vision_start|><|video_pad|><|vision_end|>" if family.startswith("qwen") else "<video>\n"
    )
    parts = {"tokenizer": tokenizer, "chat_template": _TEMPLATE.replace("VIDEO", wrapped)}
    grid = {"depth": 2, "num_heads": 2, "out_hidden_size": width} | vision
    plain = {"num_hidden_layers": 2, "num_attention_heads": 2} | vision

    if family == "qwen2_5_vl":
        vision = {"tokens_per_second": 2, "fullatt_block_indexes": [1]} | grid
        config = tf.Qwen2_5_VLConfig(
            text_config=text | {"rope_parameters": rope}, vision_config=vision, **ids
        )
        processor = tf.Qwen2_5_VLProcessor(
            tf.Qwen2VLImageProcessor(), video_processor=tf.Qwen2VLVideoProcessor(), **parts
        )
    elif family in ("qwen3_vl", "qwen3_5"):
        text |= {"head_dim": 2 * half, "rope_parameters": rope | {"partial_rotary_factor": 1.0}}
        if family == "qwen3_vl":
            config = tf.Qwen3VLConfig(
                text_config=text, vision_config=grid | {"deepstack_visual_indexes": [0, 1]}, **ids
            )
        else:
            linear = {f"linear_{x}_head_dim": 16 for x in ("key", "value")} | {
                "linear_num_key_heads": 2,
                "linear_num_value_heads": 4,
            }
            text |= linear | {
                "layer_types": ["linear_attention", "full_attention", "linear_attention"]
            }
            config = tf.Qwen3_5Config(text_config=text, vision_config=grid, **ids)
        images = tf.Qwen2VLImageProcessor(patch_size=16)
        processor = tf.Qwen3VLProcessor(images, video_processor=tf.Qwen3VLVideoProcessor(), **parts)
    elif family == "internvl":
        config = tf.InternVLConfig(
            text_config=text | {"model_type": "qwen2"},
            vision_config=plain | {"image_size": [112, 112]},
            image_token_id=ids["context_image_token_id"],
            image_seq_length=16,
            tie_word_embeddings=False,
        )
        processor = tf.InternVLProcessor(
            tf.GotOcr2ImageProcessor(),
            video_processor=tf.InternVLVideoProcessor(),
            image_seq_length=16,
            **parts,
        )
    elif family == "llava_onevision":
        config = tf.LlavaOnevisionConfig(
            text_config=text | {"model_type": "qwen2"},
            # Seven patches a side: an odd number, like the real model's 27.
            vision_config=plain
            | {"model_type": "siglip_vision_model", "image_size": 104, "patch_size": 14},
            image_token_index=ids["image_token_id"],
            video_token_index=ids["video_token_id"],
        )
        processor = tf.LlavaOnevisionProcessor(
            tf.LlavaOnevisionImageProcessor(),
            video_processor=tf.LlavaOnevisionVideoProcessor(),
            num_image_tokens=49,
            **parts,
        )
    else:
        config = tf.Ovis2_5Config(
            text_config=text | {"model_type": "qwen3", "head_dim": 2 * half},
            vision_config=plain | {"vocab_size": 64},
            **ids,
        )
        processor = tf.Ovis2_5Processor(
            tf.Ovis2_5ImageProcessor(), video_processor=tf.Ovis2_5VideoProcessor(), **parts
        )
    torch.manual_seed(0)
    return tf.AutoModelForImageTextToText.from_config(config).eval(), processor


def save_random_checkpoint(family: str, folder: Path, **sizes: dict[str, Any]) -> Path:
    for part in random_checkpoint(family, **sizes):
        part.save_pretrained(folder)
    return folder
