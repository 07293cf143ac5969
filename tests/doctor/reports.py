"""Made-up reports in the forms that the two tools print."""


def collect_env(
    torch="2.7.0+cu126",
    cuda="12.6",
    available=True,
    gpu="NVIDIA GeForce RTX 3090",
    driver="560.35.03",
    vision="0.22.0+cu126",
    rocm="N/A",
):
    return f"""Collecting environment information...
PyTorch version: {torch}
Is debug build: False
CUDA used to build PyTorch: {cuda}
ROCM used to build PyTorch: {rocm}

Python version: 3.11.9 (main, Apr  6 2024, 17:59:24) [GCC 11.4.0] (64-bit runtime)
Is CUDA available: {available}
CUDA runtime version: 11.5.119
GPU models and configuration: {gpu if gpu == "No CUDA" else f"GPU 0: {gpu}"}
Nvidia driver version: {driver}

Versions of relevant libraries:
[pip3] torch=={torch}
[pip3] torchvision=={vision}
"""


def nvidia_smi(driver="535.183.01", cuda="12.2", gpu="NVIDIA GeForce RTX 3090"):
    return f"""+---------------------------------------------------------------------------------------+
| NVIDIA-SMI {driver}             Driver Version: {driver}   CUDA Version: {cuda}     |
|-----------------------------------------+----------------------+----------------------+
| GPU  Name                 Persistence-M | Bus-Id        Disp.A | Volatile Uncorr. ECC |
|=========================================+======================+======================|
|   0  {gpu:<30} Off | 00000000:01:00.0  On |                  N/A |
| 30%   41C    P8              21W / 350W |    410MiB / 24576MiB |      2%      Default |
+-----------------------------------------+----------------------+----------------------+
|    0   N/A  N/A      1520      G   /usr/lib/xorg/Xorg                          180MiB |
"""
