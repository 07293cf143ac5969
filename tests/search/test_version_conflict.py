import pytest

from rag.paste.parser import parse
from rag.search.version_conflict import version_conflict

NEW_GPU = "NVIDIA GeForce RTX 5070 with CUDA capability sm_120 is not compatible with the current PyTorch installation."
OLD_GPU = "torch 2.8.0+cu128: Quadro P600 with CUDA capability sm_61 is not compatible with the current PyTorch installation."
OLD_DRIVER = (
    "torch 2.5.1+cu124\nRuntimeError: The NVIDIA driver on your system is too old (found version 11040)."
)
NEW_PYTHON = (
    'File "/opt/lib/python3.12/site-packages/torch/cuda/__init__.py", line 3, in x\nAssertionError: no CUDA'
)
TORCH_2_FRAME = 'File "torch/nn/modules/module.py", line 9, in _wrapped_call_impl\nRuntimeError: cuDNN error'


@pytest.mark.parametrize(
    ("advice", "paste", "reason"),
    [
        ("Just install CUDA 10 and it works.", NEW_GPU, "CUDA 10, but your GPU (sm_120) needs 12.8"),
        ("conda install pytorch \\\n  cudatoolkit=11.1 -c pytorch", NEW_GPU, "CUDA 11.1"),
        ("pip install torch --index-url https://example.org/whl/cu121", NEW_GPU, "CUDA 12.1"),
        ("pip install torch==1.10.0", NEW_GPU, "PyTorch 1.10, but your GPU (sm_120) needs 2.7"),
        ("conda install pytorch cuda90", "No kernel image on my RTX 3090", "(RTX 3090) needs 11.0"),
        ("I downgraded to PyTorch 1.4.", "I have torch 2.3.1 and it hangs", "older than your PyTorch 2.3.1"),
        ("pip install torch===1.7.1+cpu", TORCH_2_FRAME, "older than your PyTorch 2."),
        ("pip install https://example.org/torch-1.0.1-cp36.whl", NEW_PYTHON, "no build for your Python 3.12"),
        ("You need to use CUDA 9.2", "With CUDA 12.1 my build fails", "older than your CUDA 12.1"),
        ("I upgraded from CUDA 9.0 to 10.1", NEW_GPU, "It installs CUDA 10.1"),
        ("Install the cu126 wheel", OLD_DRIVER, "your driver supports up to 11.4"),
    ],
)
def test_names_the_conflict(advice, paste, reason):
    assert reason in version_conflict(advice, parse(paste))


@pytest.mark.parametrize(
    ("advice", "paste"),
    [
        ("Install the cu128 wheel instead of cu121", NEW_GPU),
        ("Install a build for CUDA 12", NEW_GPU),
        ("Upgrade from CUDA 11.8 to 12.8", NEW_GPU),
        ("Upgrading from PyTorch 1.4 fixed it", TORCH_2_FRAME),
        ("You don't need to install CUDA 10", NEW_GPU),
        ("Upgrade to PyTorch 1.10 or newer", TORCH_2_FRAME),
        ("pip install 'torch>=1.6'", TORCH_2_FRAME),
        ("Reinstall the driver. I ran this on PyTorch 1.4 with CUDA 10.1.", NEW_GPU),
        ("pip install torchvision==0.5.0 facenet-pytorch==1.0", TORCH_2_FRAME),
        ("pip install torch==1.4.0", "RuntimeError: cuDNN error"),
        ("pip install torch==2.3.0", "I have torch 2.3.1 and it hangs"),
        ("pip install torch==2.4.0+cu118", OLD_DRIVER),
        ("pip install torch==2.6.0+cu118", OLD_GPU),
        (
            "conda install cudatoolkit=10.1",
            "CUDA 12.2\nImportError: libcudart.so.10.1: cannot open shared object file",
        ),
    ],
)
def test_leaves_advice_that_may_suit(advice, paste):
    assert version_conflict(advice, parse(paste)) is None
