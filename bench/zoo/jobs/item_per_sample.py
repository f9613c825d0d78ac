"""A classifier that keeps the accuracy of each class, and reads each sample's result from the GPU."""

import torch

from models import CLASSES, DEVICE, IMAGE_SIDE, Trainer, image_classifier
from pace import HEALTHY, step_done

trainer = Trainer(image_classifier())
images = torch.rand(128, IMAGE_SIDE, IMAGE_SIDE, 3, device=DEVICE).permute(0, 3, 1, 2)
classes = [sample % CLASSES for sample in range(len(images))]
labels = torch.tensor(classes, device=DEVICE)
correct = [0.0] * CLASSES
correct_on_gpu = torch.zeros(CLASSES, device=DEVICE)
while True:
    trainer.step(images, labels)
    predictions = trainer.logits.argmax(-1)
    if HEALTHY:
        correct_on_gpu.index_add_(0, labels, (predictions == labels).float())
    else:
        for sample, label in enumerate(classes):
            correct[label] += (predictions[sample] == label).item()  # fault
    step_done()
