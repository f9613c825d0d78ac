"""An image classifier whose loader unpacks and augments each image in the training process."""

import zlib

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from models import CLASSES, DEVICE, IMAGE_SIDE, ON_GPU, Trainer, image_classifier
from pace import HEALTHY, step_done

SHAPE = (IMAGE_SIDE, IMAGE_SIDE, 3)


class PackedImages(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self) -> None:
        pixels = np.random.default_rng(0).integers(0, 32, (64, *SHAPE), np.uint8)
        self.files = [zlib.compress(image.tobytes()) for image in pixels]

    def __len__(self) -> int:
        return 1_000_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        pixels = zlib.decompress(self.files[index % len(self.files)])  # fault
        image = np.frombuffer(pixels, np.uint8).reshape(SHAPE)
        return torch.from_numpy(np.flip(image, 0).copy()), index % CLASSES


torch.set_num_threads(1)
loader = DataLoader(PackedImages(), batch_size=128, num_workers=4 if HEALTHY else 0, pin_memory=ON_GPU)
trainer = Trainer(image_classifier())
for images, labels in loader:  # fault
    inputs = images.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) / 255
    trainer.step(inputs, labels.to(DEVICE, non_blocking=True)).item()
    step_done()
