from .pictures import open_image as open_image
from .recording import Recording as Recording
from .scans import open_scan as open_scan
from .scans import scans_in as scans_in
from .volumes import open_volume as open_volume
