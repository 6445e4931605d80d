import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from capjax import CapjaxError, Record, images


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def seen(data):
    return np.asarray(images.decoded(Record(id="1", image=data)))


def palette():
    image = Image.new("P", (8, 8), 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    return image


DEEP_GREY = Image.fromarray(np.full((8, 8), 0x4040, np.uint16))
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
CASES = {
    "transparent": (saved(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), (255, 255, 255)),
    "half transparent": (saved(Image.new("RGBA", (8, 8), (255, 0, 0, 128))), (255, 127, 127)),
    "grey with alpha": (saved(Image.new("LA", (8, 8), (0, 0))), (255, 255, 255)),
    "colour key": (saved(Image.new("RGB", (8, 8), (1, 2, 3)), transparency=(1, 2, 3)), (255, 255, 255)),
    "palette": (saved(palette()), (10, 200, 30)),
    "transparent palette": (saved(palette(), "GIF", transparency=1), (255, 255, 255)),
    "cmyk": (saved(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
    "16-bit": (saved(DEEP_GREY), (64, 64, 64)),
    "16-bit tiff": (saved(DEEP_GREY, "TIFF"), (64, 64, 64)),
    "transparent 16-bit": (saved(DEEP_GREY, transparency=0x4040), (255, 255, 255)),
    "float": (saved(Image.new("F", (8, 8), 0.25), "TIFF"), (64, 64, 64)),
    "one bit": (saved(Image.new("1", (8, 8), 1)), (255, 255, 255)),
    "profile": (saved(Image.new("RGB", (8, 8), (9, 99, 199)), icc_profile=SRGB), (9, 99, 199)),
    "broken profile": (saved(Image.new("RGB", (8, 8), (9, 99, 199)), icc_profile=b"junk"), (9, 99, 199)),
}


@pytest.mark.parametrize("name", CASES)
def test_colours_are_a_viewers(name):
    data, colour = CASES[name]
    np.testing.assert_allclose(seen(data), np.broadcast_to(colour, (8, 8, 3)), atol=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_rotation_is_applied_once(kind):
    upright = np.zeros((32, 16, 3), np.uint8)
    upright[:16] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # To be shown turned a quarter clockwise.
    np.testing.assert_allclose(seen(saved(Image.fromarray(np.rot90(upright)), kind, exif=exif)), upright, atol=12)


def test_bad_images_say_why(monkeypatch):
    noise = saved(Image.effect_noise((64, 64), 50), "JPEG")
    with pytest.raises(CapjaxError, match="record 1: the image is damaged"):
        seen(noise[: len(noise) // 2])
    with pytest.raises(CapjaxError, match="not in a format"):
        seen(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    monkeypatch.setattr(images, "MAX_PIXELS", 4000)
    with pytest.raises(CapjaxError, match="limit of 4,000 pixels"):
        seen(noise)
