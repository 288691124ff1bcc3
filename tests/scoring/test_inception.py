import hashlib
import io
from http.server import BaseHTTPRequestHandler

import helpers
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from pytorch_fid import fid_score, inception
from servers import serving

from sketchdist.commands.fid import fid
from sketchdist.errors import UserError
from sketchdist.scoring import measure, networks
from sketchdist.scoring.settings import Score
from sketchdist.sketch import render
from sketchdist.sketch.types import Sketches
from sketchdist.storage import stat


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return helpers.write_inception(tmp_path_factory.mktemp("weights") / "weights.pth")


@pytest.fixture(scope="module")
def tools(weights):
    return measure.Tools(networks.Protocol.of(Score(features=str(weights))), {}, False, "cpu")


def features(tools, folder, pictures):
    for name, picture in pictures.items():
        picture.save(folder / name)
    return measure.measure(tools, [stat(str(folder / name)) for name in pictures])["features"]


def test_features_equal_pytorch_fids_for_the_same_weights_and_images(tools, weights, tmp_path, monkeypatch):
    sketches = helpers.sketches(2)
    pictures = {f"{i}.png": render.image(s).point(lambda v: 255 * (v >= 128)) for i, s in enumerate(sketches)}
    ours = features(tools, tmp_path, pictures)
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: torch.load(weights))
    theirs = fid_score.get_activations(
        [tmp_path / name for name in pictures], inception.InceptionV3(), 2, num_workers=0
    )
    assert np.abs(theirs[0] - theirs[1]).max() > 0.1
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
    np.testing.assert_allclose(measure.measure(tools, Sketches.of(sketches))["features"], ours, atol=1e-5)


def test_a_drawing_is_the_same_on_any_paper_and_is_not_stretched(tools, tmp_path):
    pictures = {"white.png": Image.new("L", (200, 200), 255), "clear.png": Image.new("RGBA", (200, 100), (0, 0, 0, 0))}
    pictures |= {"pencil.png": Image.new("L", (200, 200), 240), "chalk.png": Image.new("L", (200, 200), 10)}
    for picture, ink in zip(pictures.values(), [0, "black", 150, 255], strict=True):
        ImageDraw.Draw(picture).circle((100, picture.height // 2), 40, outline=ink, width=3)
    white, *others = features(tools, tmp_path, pictures)
    np.testing.assert_allclose(others, [white] * 3, atol=1e-5)


def test_blank_images_of_mixed_sizes_give_a_finite_distance_that_is_not_called_fid(weights, tmp_path):
    for name, size in {"a/1.png": (1, 1), "a/2.jpg": (1500, 90), "b/1.png": (64, 64), "b/2.bmp": (30, 300)}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", size, "white").save(tmp_path / name)
    scores = fid(str(tmp_path / "a"), [str(tmp_path / "b")], [f"features={weights}"], "fid")
    assert 0 <= scores["fid"] < 1e-3 and scores["count"] == 2 and scores["name"] == "Inception distance"


class Release(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.bodies.pop(0))


def test_the_published_weights_are_checked_and_downloaded_once(weights, tmp_path, monkeypatch):
    data = weights.read_bytes()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(networks, "PUBLISHED_SHA256", hashlib.sha256(data).hexdigest()[:8])
    with serving(Release, asked=[], bodies=[data[:1000], data]) as server:
        monkeypatch.setattr(networks, "PUBLISHED_URL", f"{server.url}/weights.pth")
        with pytest.raises(UserError, match="could not be downloaded"):
            networks.Protocol.of(Score(features="inception"))
        for name in ("inception", "inception", str(weights)):
            assert networks.Protocol.of(Score(features=name)).features.distance == "FID"
    assert len(server.asked) == 2


def saved(value):
    torch.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "data", [b"", b"<html>Not found</html>", saved({"w": torch.zeros(1)}), saved([1]), saved(Release)], ids=len
)
def test_a_file_of_anything_else_is_refused(data, tmp_path):
    (tmp_path / "weights.pth").write_bytes(data)
    with pytest.raises(UserError, match="does not hold the weights of an Inception"):
        networks.Protocol.of(Score(features=str(tmp_path / "weights.pth")))


@pytest.mark.full
def test_weights_from_the_hub_tell_shapes_apart(tmp_path):
    for name, seed, classes in (("rings", 0, ["ring"]), ("more", 1, ["ring"]), ("zigzags", 2, ["zigzag"])):
        helpers.write_ndjson(tmp_path / f"{name}.ndjson", helpers.sketches(12, seed, classes))
    near, far = (
        fid(str(tmp_path / name), [str(tmp_path / "rings.ndjson")], ["features=timm/inception_v3.tv_in1k"], "fid")
        for name in ("more.ndjson", "zigzags.ndjson")
    )
    assert near["fid"] < far["fid"] and near["name"] == "Inception distance" and "tv_in1k" in near["features"]
