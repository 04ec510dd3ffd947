"""One ordered map, over threads or over a Dask cluster."""
