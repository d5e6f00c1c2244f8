"""Examples, evaluation, and the classifiers that answer in a model's place.

`evaluate` and examples chosen by words need no extra. numpy is loaded for embeddings, and
scikit-learn and SciPy only by `classifier/`.
"""
