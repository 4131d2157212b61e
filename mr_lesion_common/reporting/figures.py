"""Plots for evaluation reports."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image


def new_figure(columns: int = 1, *, width: float = 4.6) -> Figure:
    figure = Figure(figsize=(width * columns, 4), dpi=100, layout="constrained")
    figure.subplots(1, columns)
    return figure


def render(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
