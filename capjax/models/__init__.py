"""One file per captioner, all behind the contract in `contract.py`."""
