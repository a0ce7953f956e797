"""Brevitas' own SFC model and recipe, timed until it first reaches an accuracy on the test part.

The recipe is that of `brevitas_examples.bnn_pynq`: Adam at 0.02, halved every 40 epochs, batches
of 100, squared hinge loss. The images are held in memory rather than passed through its
`DataLoader`, and evaluation is not timed; both favour Brevitas.
"""

import time

import torch


def time_to_reach(train, test, accuracy, max_epochs=200):
    """`train` and `test` are (uint8 images, labels). Returns the figures of the last epoch run."""
    from brevitas_examples.bnn_pynq.models import model_with_cfg
    from brevitas_examples.bnn_pynq.models.losses import SqrHingeLoss

    torch.manual_seed(1)
    model, _ = model_with_cfg("sfc_1w1a", pretrained=False)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    criterion = SqrHingeLoss()
    images, test_images = (torch.tensor(part[0]) / 255 for part in (train, test))
    labels, test_labels = (torch.tensor(part[1]).long() for part in (train, test))
    targets = torch.nn.functional.one_hot(labels) * 2.0 - 1
    wall = cpu = 0.0
    for epoch in range(1, max_epochs + 1):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        model.train()
        for batch in torch.randperm(len(images)).split(100):
            loss = criterion(model(images[batch]), targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            model.clip_weights(-1, 1)
        if epoch % 40 == 0:
            optimiser.param_groups[0]["lr"] *= 0.5
        wall += time.perf_counter() - wall_start
        cpu += time.process_time() - cpu_start
        with torch.no_grad():
            reached = (model.eval()(test_images).argmax(1) == test_labels).double().mean().item()
        print(f"brevitas epoch {epoch}: {reached:.2%} after {cpu:.0f} CPU-s", flush=True)
        if reached >= accuracy:
            break
    return {"accuracy": reached, "epochs": epoch, "wall_seconds": wall, "cpu_seconds": cpu}
