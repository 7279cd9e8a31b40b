"""Models as SQL, Python, JavaScript, ONNX and workbooks."""
