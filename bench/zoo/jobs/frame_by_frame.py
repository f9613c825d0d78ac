"""A classifier that is called for each frame of a clip. The twin calls it once for the clip."""

import torch

from models import DEVICE, IMAGE_SIDE, image_classifier
from pace import HEALTHY, step_done

classifier = image_classifier().half().eval()
clip = torch.rand(24, IMAGE_SIDE // 2, IMAGE_SIDE // 2, 3, device=DEVICE).half().permute(0, 3, 1, 2)


@torch.no_grad()
def label_clip() -> list[int]:
    scores = []
    for frames in clip.split(len(clip) if HEALTHY else 1):  # fault
        scores.append(classifier(frames))  # fault
    return torch.cat(scores).argmax(-1).tolist()


while True:
    label_clip()
    step_done()
