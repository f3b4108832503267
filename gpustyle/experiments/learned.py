"""The optional style score on a ResNet's features."""

import functools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.errors import GpustyleError, missing_extra

WEIGHTS = "timm/resnet18.a1_in1k"  # its parameters are named as torchvision's are


@functools.cache
def load_network(device: torch.device) -> torch.nn.Module:
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file
    except ImportError:
        raise missing_extra("learned_score", "learned") from None
    from torchvision.models import resnet18

    try:
        weights = hf_hub_download(WEIGHTS, "model.safetensors")
    except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
        cause = str(error).partition("\n")[0]
        raise GpustyleError(f"learned_score cannot get {WEIGHTS} from Hugging Face: {cause}") from None
    network = resnet18()
    network.load_state_dict(load_file(weights))
    return network.eval().requires_grad_(False).to(device)


def learned_profile(images: Sequence[Tensor]) -> list[Tensor]:  # each [3, H, W] -> [C, C] for each of three stages
    """How the network's channels vary together over the images."""
    from torchvision.transforms.functional import normalize

    stem_and_stages = list(load_network(images[0].device).children())[:7]
    covariances = []
    for image in images:
        features, stages = normalize(image, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[None], []
        for layer in stem_and_stages:
            features = layer(features)
            if isinstance(layer, torch.nn.Sequential):
                stages.append(features[0].flatten(1).cov())
        covariances.append(stages)
    return [torch.stack(stage).mean(0) for stage in zip(*covariances, strict=True)]


def learned_style(output: Sequence[Tensor], painting: Sequence[Tensor]) -> float:  # two learned profiles
    """0 to 1: the mean cosine between the two covariances of each stage."""
    cosines = [F.cosine_similarity(a.flatten(), b.flatten(), dim=0) for a, b in zip(output, painting, strict=True)]
    return torch.stack(cosines).mean().item()
