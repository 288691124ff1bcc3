"""What stored models answer, and what their weights are called. A release's values are kept in its answers.json."""

import itertools

import helpers
import numpy as np

import sketchdist
from sketchdist.stored import digest
from sketchdist.tasks.trained import load


def of_model(folder, sketches):
    model = sketchdist.load(folder, "cpu")
    if hasattr(model, "embed"):
        return model.embed(itertools.islice(sketchdist.read(sketches), 2))[:, :4].ravel().tolist()
    models = [model, load(str(folder), "cpu", changes={"refine": False})]
    pictures = [one.picture(sketch) for one in models for sketch in one.sample(2)]
    return [float(np.asarray(picture).mean()) / 25 for picture in pictures]  # in tenths of white


def of_network(name):
    weights = helpers.task_of("classify", lively=False, name=name).model.state_dict()
    return digest({key: list(tensor.shape) for key, tensor in weights.items()})
