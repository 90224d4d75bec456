"""Starting scores for a free-form autoencoder: the principal components, and Isomap's."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

LANDMARKS = 400
NEIGHBOURS = 8
N_EMBEDDINGS = 3


def embeddings(y: np.ndarray, m: int) -> np.ndarray:
    """Linear scores, and Isomap on the smallest connected graph and on a richer one, (3, n, m).

    The small graph follows a tightly wound curve; the richer one keeps a surface from tearing.
    """
    distinct = y[np.sort(np.unique(y, axis=0, return_index=True)[1])]
    landmarks = distinct[:: -(-len(distinct) // LANDMARKS)]
    to_landmarks, between = cdist(y, landmarks), cdist(landmarks, landmarks)
    found = [_scaling(to_landmarks, between, m)]
    for neighbours in (_fewest_neighbours(between), NEIGHBOURS):
        # The spanning tree joins whatever the neighbours leave apart.
        graph = np.maximum(between * _near(between, neighbours), minimum_spanning_tree(between).toarray())
        along = shortest_path(graph, directed=False)
        nearest = np.argsort(to_landmarks, axis=1)[:, : 1 + m * (len(distinct) > LANDMARKS)].T
        routes = [to_landmarks[np.arange(len(y)), via, None] + along[via] for via in nearest[:4]]
        found.append(_scaling(np.min(routes, axis=0), along, m))
    return np.stack(found)


def _near(distances: np.ndarray, neighbours: int) -> np.ndarray:
    """Which points are among each point's nearest, ties kept."""
    reach = np.sort(distances, axis=1)[:, min(neighbours, len(distances) - 1), None]
    return distances <= reach * (1 + 1e-9)


def _fewest_neighbours(distances: np.ndarray) -> int:
    connected = (k for k in range(1, NEIGHBOURS) if connected_components(_near(distances, k))[0] == 1)
    return next(connected, NEIGHBOURS // 2)


def _scaling(to_landmarks: np.ndarray, between: np.ndarray, m: int) -> np.ndarray:
    """Classical scaling of the landmarks, extended to all rows; columns of unit variance."""
    squares = between**2
    centred = squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean()
    axes = eigh(centred, subset_by_index=(0, min(m, len(between)) - 1))[1]
    coordinates = to_landmarks**2 @ axes
    coordinates = (coordinates - coordinates.mean(0)) / np.maximum(coordinates.std(0), 1e-12)
    return np.pad(coordinates, ((0, 0), (0, m - coordinates.shape[1])))
