import io
import struct
from pathlib import Path

import numpy as np


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


bigann = struct.pack("<II4i4f", 2, 2, 1, 2, 3, -1, 0.5, 1, 2, float("nan"))
seeds = [
    b"\0" + struct.pack("<3i", 2, 1, -1) * 3,
    b"\1" + bigann[:24],
    b"\1" + bigann,
    b"\2" + npy(np.array([[1, 2], [3, -1]])),
    b"\2" + npy(np.array([[1, 2], [3, np.nan]], order="F")),
    b'\3query,rank,neighbor,distance,query_id,neighbor_id\n1,2,4,1,"b","\'=x"\n0,1,-1,inf,"a",\n',
    b"\3qid,id\n7,a\n8,b\n7,c\n",
    b"\3id,n1,n2,n3\na,1,2.0,x\nb,3,,y\n",
    b'\3id,neighbors\n0,"[1, 2]"\n1,[3 4]\n2,"[\'a\', null]"\n',
    b'\4{"id":"a","neighbors":[1,2],"distances":[0.5,null]}\n{"id":"b","neighbors":[]}\n',
    b'\4{"query_id":1,"hits":[{"id":"x","score":1},null]}\n{"query_id":0}\n',
    b"\5" + bigann,
]
for number, seed in enumerate(seeds):
    Path(str(number)).write_bytes(seed)
