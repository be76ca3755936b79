schema: 1
level1/1_ReLU: [mine.py, windows.py]
