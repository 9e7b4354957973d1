channels:
  - conda-forge
dependencies:
  - python=3.11
  - aio-pika=9.6.2
  - celery=5.6.3
  - pika=1.3.1
  - mypy=2.3.0
  - ruff=0.16.9
