"""Restarts its DataLoader's workers for each epoch and checks what they load, until its input closes."""

import select
import time

import torch


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, index):
        time.sleep(0.08)
        return index * index


loader = torch.utils.data.DataLoader(Squares(), batch_size=2, num_workers=2, multiprocessing_context="fork")
print("ready", flush=True)
while not select.select([0], [], [], 0)[0]:
    assert torch.cat(list(loader)).tolist() == [index * index for index in range(16)]
    print("epoch", flush=True)
