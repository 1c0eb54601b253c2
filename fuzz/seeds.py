"""Writes small valid inputs for each fuzz target into FOLDER/TARGET."""

import gzip
import json
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import imagecodecs
import mrcfile
import nibabel
import numcodecs
import numpy as np
import tifffile
import zarr

import dicom_series
import instruments

DATA = np.arange(2 * 5 * 6, dtype="u2").reshape(2, 5, 6)


def tiff(work):
    for layout in (
        {"metadata": {"axes": "CYX"}, "truncate": True},
        {"imagej": True, "byteorder": ">", "metadata": {"unit": "um", "voxmill_sform": "1," * 13, "cf": 0}},
        {"ome": True, "metadata": {"axes": "ZYX", "PhysicalSizeX": 2}},
        {"bigtiff": True, "tile": (16, 16), "compression": "zlib"},
        {"bitspersample": 12, "rowsperstrip": 2},
        {"planarconfig": "separate", "photometric": "minisblack", "compression": "lzw"},
    ):
        tifffile.imwrite(work / "a.tif", DATA, **layout)
        yield [work / "a.tif"]


def ome(work):
    tifffile.imwrite(work / "a.tif", DATA, metadata=None)
    run = '<TiffData FirstC="{}" IFD="0" PlaneCount="2"><UUID FileName="{}.tif">urn:1</UUID></TiffData>'
    xml = (
        '<OME UUID="urn:2"><Image><Pixels DimensionOrder="XYZCT" SizeX="6" SizeY="5" SizeZ="2" SizeC="2" SizeT="1" '
        f'PhysicalSizeX="2" PhysicalSizeXUnit="nm" TimeIncrement="3">{run.format(0, "a")}{run.format(1, "b")}'
        '</Pixels></Image><M K="voxmill_kind">mask</M></OME>'
    )
    yield [xml.encode(), work / "a.tif", work / "a.tif"]
    tifffile.imwrite(work / "b.tif", DATA, metadata=None, description=xml)
    yield [b'<OME><BinaryOnly MetadataFile="b.tif"/></OME>', work / "a.tif", work / "b.tif"]


def nifti(work):
    for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
        content = kind(DATA / 7, np.eye(4), dtype="i2").to_bytes()
        yield [content]
        yield [gzip.compress(content[:400]) + gzip.compress(content[400:])]
    for kind in (nibabel.Nifti1Pair, nibabel.AnalyzeImage):
        kind(DATA.astype("i2"), np.eye(4)).to_filename(work / "a.hdr")
        yield [work / "a.hdr", work / "a.img"]


def mrc(work):
    for data, mode in ((DATA.astype("i1"), 101), (DATA.astype("i1"), 0), (np.stack([DATA, DATA]).astype(">f4"), 2)):
        with mrcfile.new(work / "a.mrc", data, overwrite=True) as file:
            file.voxel_size = 2
            file.header.mode, file.header.cellb = mode, (80, 90, 120)
        yield [work / "a.mrc"]


def npy(work):
    for data in (DATA, DATA.T.astype(">f8"), DATA[None] > 3):
        np.save(work / "a.npy", data)
        yield [work / "a.npy"]


def png(_work):
    yield [imagecodecs.png_encode(DATA[0])]
    yield [imagecodecs.png_encode(DATA.reshape(4, 5, 3).astype("u1"))]


def image_array(work, version, **layout):
    level = {"path": "0", "coordinateTransformations": [{"scale": [1, 2, 3]}, {"translation": [1, 2, 3]}]}
    image = {"multiscales": [{"axes": [{"name": axis, "unit": "nm"} for axis in "zyx"], "datasets": [level]}]}
    group = zarr.create_group(work, zarr_format=version, overwrite=True, attributes=image)
    group.create_array("0", data=DATA, chunks=(2, 3, 4), fill_value=9, **layout)


def zarr2(work):
    for codec in (None, numcodecs.Blosc(), numcodecs.Zlib(), numcodecs.Zstd()):
        image_array(work, 2, compressors=codec, filters=numcodecs.Shuffle(2) if codec else None, order="F")
        yield [work / name for name in (".zgroup", ".zattrs", "0/.zarray", "0/0.0.0")]


def zarr3(work):
    unchecked = zarr.codecs.ShardingCodec(chunk_shape=(1, 3, 2), index_codecs=[zarr.codecs.BytesCodec()])
    for layout in (
        {"shards": (2, 6, 8)},
        {"serializer": unchecked, "compressors": None},
        {"filters": zarr.codecs.TransposeCodec(order=(2, 0, 1)), "compressors": zarr.codecs.Crc32cCodec()},
    ):
        image_array(work, 3, chunk_key_encoding={"name": "default", "separator": "."}, **layout)
        yield [work / name for name in ("zarr.json", "0/zarr.json", "0/c.0.0.0")]


def names(_work):
    yield [b"t{t}_z{z}.raw", b"", b"3,2,1,uint16,big-endian"]
    yield [b"t1*.raw", b"c=2,z,y,x", b"2,2,1,uint8,offset=8"]
    yield [b"{c}/*", b"cxy", b"3,1,1,float32"]


def workflow(_work):
    steps = b"gaussian sigma=1, 2,3um | calc expr='a | b' b=(phantom size=8) \\\n | measure image=input"
    script = b"version 1\r\nread input channel=0\ny = input | " + steps + b"\nx = add y y # z\nwrite x type=uint8"
    yield [script, b"", b"day/a.ome.tif"]
    yield [b"input", steps]


def csv(_work):
    yield [b"label,mean\n1,2.5\n2,NaN\n"]
    yield [b'\xef\xbb\xbftitle\r\nnote;Label;mean\r\n"a ""b""\n";1;1,234\r\n;;\r\n;2;-2,5e3;\r\n']


def jpeg(_work):
    yield [imagecodecs.jpeg8_encode(DATA[0].astype("u1"))]
    yield [imagecodecs.jpeg8_encode(DATA.astype("u1").reshape(4, 5, 3))]


def nrrd(_work):
    head = b"NRRD0004\ntype: ushort\ndimension: 3\nsizes: 6 5 2\nendian: big\n"
    space = b'space: LPS\nspace directions: (1,0,0) (0,2,1) none\nspace origin: (1,2,3)\nspace units: "mm" "um" "mm"\n'
    yield [head + space + b"kinds: space space list\nencoding: raw\nbyte skip: -1\ndata file: a.raw", DATA.tobytes()]
    yield [head + b"spacings: 1 2 nan\nvoxmill_kind:=mask\nencoding: gzip\n\n" + gzip.compress(DATA.tobytes())]
    yield [head + b"line skip: 1\ncontent: a\nencoding: text\n\nx\n" + b"1 " * DATA.size]


def mgh(_work):
    image = nibabel.MGHImage(DATA.astype("i2").reshape(3, 5, 2, 2), np.eye(4)).to_bytes()
    yield from ([image], [gzip.compress(image)])


def deltavision(_work):
    yield [instruments.deltavision(DATA.reshape(2, 2, 1, 5, 3), "tzc", ">")]


def gatan(_work):
    yield from ([instruments.gatan([DATA], version=version)] for version in (3, 4))


def lsm(_work):
    yield [instruments.lsm(DATA.reshape(2, 1, 1, 1, 2, 5, 3), lzw=True, tiles=[(0, 0), (1e-6, 0)])]
    whole = bytearray(instruments.lsm(DATA.reshape(1, 1, 2, 1, 1, 5, 6)))
    entries = [(0x10000000, 0, b""), (0x10000004, 2, b"40x/1.3 Oil\0"), (0x20000000, 0, b""), (0x40000000, 0, b"")]
    entries += [(0x40000006, 4, b"\1\0\0\0"), (0x60000000, 0, b""), (0x70000000, 0, b""), (0x7000000B, 4, b"\1\0\0\0")]
    for field, block in (
        (108, struct.pack("<8I4s", 36, 1, 1, 24, 28, 0, 255, 4, b"Ch1")),
        (204, struct.pack("<I2d", 1, 5e-7, 6e-7)),
        (132, struct.pack("<2I2d", 24, 2, 1, 2)),
        (124, b"".join(struct.pack("<3I", entry, kind, len(data)) + data for entry, kind, data in entries)),
    ):
        struct.pack_into("<I", whole, 8 + field, len(whole))
        whole += block
    yield [bytes(whole)]


def czi(_work):
    xml = (
        '<Scaling><Items><Distance Id="X"><Value>1e-7</Value></Distance></Items></Scaling><Information><Image>'
        '<Dimensions><Channels><Channel Name="a"><Color>#FF00FF00</Color><DetectionWavelength><Ranges>500-550</Ranges>'
        "</DetectionWavelength></Channel></Channels></Dimensions></Image></Information>"
    )
    for compression in (0, 2, 6):
        yield [instruments.czi([({"S": 0, "X": 4 * m, "M": m, "T": m}, DATA[m]) for m in range(2)], xml, compression)]
    yield [instruments.czi([({"Z": 0}, DATA.reshape(4, 5, 3))], compression=5)]


def nd2(_work):
    points = {
        "eType": 2,
        "uLoopPars": {"Points": [{"dPosX": x, "dPosY": 0.0} for x in (0.0, 1.0)]},
        "pItemValid": b"\1\1",
    }
    phases = {"eType": 8, "uLoopPars": {"pPeriod": [{"uiCount": 2}], "pPeriodValid": b"\1"}}
    device = {"a0": {"pDeviceSetting": {"m_iXOrientation0": 1, "m_iYOrientation0": 1}}}
    light = {"m_EmissionSpectrum": {"pPoint": [{"eType": 2, "dWavelength": 500.0}]}}
    plane = {"a0": {"sDescription": "a", "uiModalityMask": 513, "pFluorescentProbe": light}}
    picture = {"sPicturePlanes": {"uiCount": 1, "sSampleSetting": device, "sPlaneNew": plane}}
    for version in (2, 3):
        yield [instruments.nd2(DATA.reshape(4, 5, 3, 1), [phases, points], picture, version=version)]
    yield [instruments.nd2(DATA.reshape(2, 5, 2, 3), [instruments.nd2_z_loop(2)], compression=0)]


def lif(_work):
    inside = (
        '<Attachment Name="TileScanInfo" SwapXY="0"><Tile PosX="0" PosY="0"/><Tile PosX="1e-6" PosY="0"/></Attachment>'
        '<Attachment Name="HardwareSetting"><ATLConfocalSettingDefinition NumericalAperture="1"><DetectorList>'
        '<Detector Channel="1" IsActive="1"/></DetectorList></ATLConfocalSettingDefinition></Attachment>'
    )
    yield [instruments.lif({"a/b": (DATA.reshape(2, 2, 5, 3), "mlyx")}, inside)]
    yield [instruments.lif({"a": (DATA.reshape(4, 5, 3), "yxs")}, version=1)]


def dicom(_work):
    """A file's private headers, and then dcm2niix's log, listing, volume and facts."""

    def output(shape, *kinds, maker="Siemens"):
        affine = [[-1.5, 0, 0, 1.5], [0, 1.5, 0, 0], [0, 0, 3, 30], [0, 0, 0, 1]]
        facts = {"Manufacturer": maker, "ImageType": kinds, "SliceThickness": 4, "SliceTiming": [0, 0.5]}
        return [nibabel.Nifti1Image(np.ones(shape, "i2"), np.array(affine)).to_bytes(), json.dumps(facts).encode()]

    def record(z, y=0):
        place = b" patient position (0020,0032)\t0\t%d\t%d\n orient (0020,0037)\t1\t0\t0\t0\t1\t0\n" % (y, z)
        return b"DICOM file: /a.dcm\n" + place + b" acq 1 ser 3 dim 2x2x1x1 mm 1.5x1.5x3 bits 16\n"

    def made(remark=b""):
        return b"version v1.0.20220720\nConverting /a.dcm\n" + remark + b"Convert 3 DICOM as /3_a (2x2x3x1)\n"

    start = bytes(128) + b"DICM"
    listing = b"Found\n\t123\t3_a=_e1\n\t123.2\t3_a=_e2\n"
    guess = b"Warning: Guessing this is a mosaic up to 4 slices\n"
    header = dicom_series.image_header({"SliceNormalVector": [0, 0, 1]})
    for step in (3, -3):
        protocol = dicom_series.protocol_text(dicom_series.mosaic_centres(3, step))
        yield [start + protocol, guess + record(30) + made(), listing, *output((2, 2, 4), "MOSAIC")]
        yield [start + header + protocol, record(30) + made(), listing, *output((2, 2, 3, 2), "MOSAIC")]
    yield [
        start,
        record(30) + made(b"Unable to determine slice direction\n"),
        listing,
        *output((2, 2, 3), "MOSAIC", maker="UIH"),
    ]
    for remark in (b"", b"Error: Check sorted order\n", b"Missing DICOMs, number\n", b"Interslice distance varies\n"):
        yield [start, b"".join(map(record, (30, 33, 36) * 2)) + made(remark), listing, *output((2, 2, 3, 2))]
    yield [start, b"Unsupported transfer syntax\n", listing + b"\t5\t4_b=\n", *output((2, 2, 3))]
    elements = (0x10, 2), (0x11, 2), (0x101, 12), (0x102, 11), (0x103, 1)
    signed = start + b"".join(struct.pack("<2HIH", 0x28, element, 2, value) for element, value in elements)
    for last, remark in ((36, b""), (39, b"Interslice distance varies\n")):
        leaning = b"".join(record(z, z // 3 - 10) for z in (30, 33, last))
        yield [signed, leaning + made(remark), listing, *output((2, 2, 3))]


def n5(_work):
    for compression in ("raw", "gzip"):
        files = instruments.n5(DATA[0], (7, 8), compression)
        yield [files["attributes.json"][:-1] + b', "pixelResolution": [1, 2], "axes": ["x", "y"]}', files["0/0"]]


def design(_work):
    yield [b"/ContrastName1\ta > b\n/NumWaves 2\n/NumContrasts 1\n/PPheights 1\n\n/Matrix\n1e0 -1\n0 1\n"]
    yield [b"NumRegressors 2\rNumSubjects 2\r1 0,5 1 2\r"]
    yield [b'\xef\xbb\xbftitle\r\n;file;age\r\n0;"a ""b"".nii";1,234\r\n;;\r\n1;c.nii;-2,5e3;\r\n']
    yield ["a\tb\n1\t\u22122e\u22121\n".encode("utf-16")]
    yield [b'"a" "file"\n"1" TRUE x\n"2" 0 "y\nz"\n"3" 1 Total\n']


def matrix(_work):
    yield [b"# shift\n[[1, 0, 0, 2.5],\n [0, 1, 0, -1e1], // y\n [0, 0, 1, 0]]\n"]
    yield ["1;0;0;2,5\r\n0;1;0;0\r\n0;0;1;0\r\n0;0;0;1".encode("utf-16")]


def model(_work):
    settings = b"scales\x001,2\x00\x00"
    head = b"VXMODEL\0" + struct.pack("<I5d6I2I", 1, 1, 1, 2, 0, 255, 2, 3, 31, 2, 1, len(settings), 1, 5)
    tree = struct.pack("<I" + 3 * "IfI", 3, 7, 0.5, 1, 2**32 - 1, 0, 0, 2**32 - 1, 0, 1)
    yield [head + settings + tree + struct.pack("<I", zlib.crc32(head + settings + tree))]


IMAGES = (tiff, ome, nifti, mrc, npy, png, jpeg, nrrd, mgh, deltavision, gatan, lsm, czi, nd2, lif, n5, zarr2, zarr3)
for target in (*IMAGES, dicom, names, workflow, csv, design, matrix, model):
    folder = Path(sys.argv[1], target.__name__)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for number, parts in enumerate(target(Path(scratch))):
            contents = [part.read_bytes() if isinstance(part, Path) else part for part in parts]
            (folder / f"seed{number}").write_bytes(b"\n@@\n".join(contents))
