"""The peers, each as its own users would call it.

As a script, `peers.py NAME OUTPUT_FOLDER FILE...` is the peer of a file command: it imports one
library, reads each file, does the job and writes the result.
"""

import sys
from pathlib import Path

import numpy as np
import tifffile


def algotom_fbp(scan):
    from algotom.rec.reconstruction import fbp_reconstruction

    angles, center = np.arange(len(scan)) * np.pi / len(scan), (scan.shape[-1] - 1) / 2
    rows = scan.reshape(len(scan), -1, scan.shape[-1]).swapaxes(0, 1)
    return np.stack(
        [fbp_reconstruction(r, center, angles, apply_log=False, gpu=False) for r in rows]
    )


def rtk_fdk(counts, given):
    """A full turn on a centred detector, given the source's distance from the axis in px."""
    import itk
    from itk import RTK

    (views, rows, columns), (source,) = counts.shape, map(float, given)
    orbit, kind = RTK.ThreeDCircularProjectionGeometry.New(), itk.Image[itk.F, 3]
    for view in range(views):
        orbit.AddProjection(source, source, 360 * view / views)
    stack = itk.image_from_array(np.log(counts.max() / counts.astype(np.float32)))
    stack.SetOrigin([(1 - columns) / 2, (1 - rows) / 2, 0])
    volume = itk.image_from_array(np.zeros((columns, rows, columns), np.float32))
    volume.SetOrigin([(1 - columns) / 2, (1 - rows) / 2, (1 - columns) / 2])
    fdk = RTK.FDKConeBeamReconstructionFilter[kind].New(Geometry=orbit)
    fdk.SetInput(0, volume)
    fdk.SetInput(1, stack)
    fdk.Update()
    return itk.array_from_image(fdk.GetOutput()).swapaxes(0, 1)


def astra_projection(slices):
    import astra

    size = slices.shape[-1]
    beam = astra.create_proj_geom("parallel", 1.0, size, np.arange(size) * np.pi / size)
    projector = astra.create_projector("linear", beam, astra.create_vol_geom(size, size))
    sinograms = []
    for image in slices.reshape(-1, size, size):
        number, sinogram = astra.create_sino(image, projector)
        astra.data2d.delete(number)
        sinograms.append(sinogram)
    return np.stack(sinograms)


def maxflow_cut(grey):
    """Two labels on face neighbours, given the true means and noise of the cuboid."""
    import maxflow

    graph = maxflow.Graph[float]()
    nodes = graph.add_grid_nodes(grey.shape)
    graph.add_grid_edges(nodes, 1.0)
    costs = ((grey / 65535 - mean) ** 2 / (2 * 0.03**2) for mean in (0.38, 0.66))
    graph.add_grid_tedges(nodes, *costs)
    graph.maxflow()
    return graph.get_grid_segments(nodes).view(np.uint8)


def skimage_otsu(grey):
    """Air, material and enclosed voids, with no table of the voids."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu

    material = grey > threshold_otsu(grey)
    regions, count = ndimage.label(~material)
    labels = np.full(count + 1, 2, np.uint8)
    for axis in range(grey.ndim):
        labels[regions.take([0, -1], axis)] = 0
    labels[0] = 1
    return labels[regions]


def sklearn_mixture(grey):
    from sklearn.mixture import GaussianMixture

    return GaussianMixture(2, random_state=0).fit(grey.reshape(-1, 1)).weights_[None]


def opencv_grabcut(image, box):
    import cv2

    mask, (left, top, right, bottom) = np.zeros(image.shape, np.uint8), box
    colour, rectangle = (
        cv2.cvtColor(image, cv2.COLOR_GRAY2BGR),
        (left, top, right - left, bottom - top),
    )
    cv2.grabCut(colour, mask, rectangle, None, None, 5, cv2.GC_INIT_WITH_RECT)
    return mask & 1


def skimage_marker(image):
    from scipy import ndimage
    from skimage import morphology

    disc, square = morphology.disk(45), np.ones((5, 5), bool)
    opened = morphology.reconstruction(morphology.erosion(image, disc), image)
    closed = morphology.reconstruction(morphology.dilation(opened, disc), opened, "erosion")
    tidy = morphology.erosion(morphology.closing(morphology.local_maxima(closed), square), square)
    labels, _ = ndimage.label(tidy, np.ones((3, 3)))
    return tidy & (np.bincount(labels.ravel()) >= 20)[labels]


def discorpy_calibration(image):
    """Return the centre's x and y, then the radial factors."""
    from discorpy.prep import preprocessing as prep
    from discorpy.proc import processing as proc

    dots = prep.binarization(image)
    _, pitch = prep.calc_size_distance(dots)
    rows = prep.group_dots_hor_lines(dots, prep.calc_hor_slope(dots), pitch)
    columns = prep.group_dots_ver_lines(dots, prep.calc_ver_slope(dots), pitch)
    center = proc.find_cod_coarse(rows, columns)
    return np.array([[*center, *proc.calc_coef_backward(rows, columns, *center, 5)]])


def discorpy_unwarping(frames, model):
    from discorpy.post.postprocessing import unwarp_image_backward

    x, y, *factors = model
    return np.stack([unwarp_image_backward(frame, x, y, factors) for frame in frames])


def main(name, folder, *files):
    """A file NAME.npy beside the inputs holds the peer's second argument."""
    for file in map(Path, files):
        data, given = tifffile.imread(file), file.with_name(f"{name}.npy")
        extra = [np.load(given).tolist()] if given.exists() else []
        result = globals()[name](data, *extra)
        tifffile.imwrite(Path(folder, f"peer-{file.name}"), result, photometric="minisblack")


if __name__ == "__main__":
    main(*sys.argv[1:])
