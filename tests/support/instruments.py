"""Writers of the microscopes' formats, for the tests, the fuzzer's seeds and the benchmarks. Each gives bytes."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def codec(name: str) -> Any:
    return getattr(import_module("imagecodecs"), f"{name}_encode")


def czi_segment(name: str, data: bytes) -> bytes:
    data += bytes(-len(data) % 32)
    return struct.pack("<16sqq", name.encode(), len(data), len(data)) + data


def czi_pixels(plane: Array, compression: int) -> bytes:
    """The plane has any colour as red, green, blue."""
    stored = np.ascontiguousarray(plane[..., ::-1] if plane.ndim == 3 else plane)
    if compression == 4:
        return bytes(codec("jpegxr")(np.ascontiguousarray(plane)))
    if compression == 6:
        split = stored.itemsize == 2
        apart = stored.view("u1").reshape(-1, stored.itemsize).T if split else stored
        return bytes([3, 1, split]) + bytes(codec("zstd")(apart.tobytes()))
    packer = {2: "lzw", 5: "zstd"}.get(compression)
    return bytes(codec(packer)(stored.tobytes())) if packer else stored.tobytes()


def czi(blocks: Sequence[tuple[Mapping[str, int], Array]], xml: str = "", compression: int = 0) -> bytes:
    """Each block has its start along some dimensions, and a "zoom" if it is of a pyramid."""
    types = {("u1", 2): 0, ("u2", 2): 1, ("f4", 2): 2, ("u1", 3): 3, ("u2", 3): 4, ("c8", 2): 11}
    parts, entries, place = [], [], 544
    for start, plane in blocks:
        sides = {"X": plane.shape[1], "Y": plane.shape[0]}
        names = ["X", "Y", *(name for name in start if name in "CZTMSVH")]
        entry = struct.pack(
            "<2siqii6xi", b"DV", types[plane.dtype.str[1:], plane.ndim], place, 0, compression, len(names)
        )
        for name in names:
            size = sides[name] * start.get("zoom", 1) if name in sides else 1
            entry += struct.pack("<4siifi", name.encode(), start.get(name, 0), size, 0, sides.get(name, 1))
        pixels, notes = czi_pixels(plane, compression), b"<METADATA/>"
        header = (struct.pack("<iiq", len(notes), 0, len(pixels)) + entry).ljust(256, b"\0")
        parts.append(czi_segment("ZISRAWSUBBLOCK", header + notes + pixels))
        entries.append(entry)
        place += len(parts[-1])
    directory = czi_segment("ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    text = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
    header = struct.pack("<ii40xiqqiq", 1, 0, 0, place, place + len(directory), 0, 0).ljust(512, b"\0")
    metadata = czi_segment("ZISRAWMETADATA", struct.pack("<i252x", len(text)) + text)
    return b"".join([czi_segment("ZISRAWFILE", header), *parts, directory, metadata])


def czi_of(data: Array, xml: str = "", compression: int = 0) -> bytes:
    """Of t, c, z, y, x."""
    return czi([(dict(zip("TCZ", at, strict=True)), data[at]) for at in np.ndindex(data.shape[:3])], xml, compression)


def nd2_entry(name: str, value: Any) -> bytes:
    label = (name + "\0").encode("utf-16-le") if name else b""
    kinds = {bool: (1, "<?"), int: (3, "<I"), np.int32: (2, "<i"), float: (6, "<d")}
    if type(value) in kinds:
        kind, body = kinds[type(value)][0], struct.pack(kinds[type(value)][1], value)
    elif isinstance(value, str):
        kind, body = 8, (value + "\0").encode("utf-16-le")
    elif isinstance(value, bytes):
        kind, body = 9, struct.pack("<Q", len(value)) + value
    else:
        items = list(value.items()) if isinstance(value, dict) else [("", item) for item in value]
        inner = b"".join(nd2_entry(*item) for item in items)
        kind, body = 11, struct.pack("<IQ", len(items), 14 + len(label) + len(inner)) + inner + bytes(8 * len(items))
    return bytes([kind, len(label) // 2]) + label + body


def nd2_xml(name: str, value: Any) -> str:
    if isinstance(value, bytes):
        value = {f"_{i:02}": bool(flag) for i, flag in enumerate(value)}
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else [("no_name", item) for item in value]
        return f'<{name} runtype="CLxListVariant">{"".join(nd2_xml(*item) for item in items)}</{name}>'
    kind = {bool: "bool", float: "double", str: "CLxStringW"}.get(type(value), "lx_int32")
    return f'<{name} runtype="{kind}" value="{str(value).lower() if isinstance(value, bool) else value}"/>'


def nd2(
    frames: Array,
    loops: Sequence[dict[str, Any]] = (),
    picture: Mapping[str, Any] | None = None,
    *,
    compression: int = 2,
    version: int = 3,
    stored: int | None = None,
) -> bytes:
    """Frames of y, x and components, of which only the first `stored` were taken. Loops come outermost first."""
    count, height, width, components = frames.shape
    row = -(-frames[0, 0].nbytes // 4) * 4
    attributes = {"uiWidth": width, "uiWidthBytes": row, "uiHeight": height, "uiComp": components}
    attributes |= {"uiBpcInMemory": 8 * frames.itemsize, "uiBpcSignificant": 8 * frames.itemsize}
    attributes |= {"uiSequenceCount": stored or count, "eCompression": compression}
    experiment: dict[str, Any] = {}
    for loop in reversed(loops):
        experiment = loop | ({"ppNextLevelEx": [experiment]} if experiment else {})
    planes = {"uiCount": components, "sPlaneNew": {f"a{c}": {} for c in range(components)}}
    described = {"bCalibrated": True, "dCalibration": 0.5, "sPicturePlanes": planes, **(picture or {})}
    chunks = {}
    for name, top, contents in (
        ("ImageAttributes%s!", "SLxImageAttributes", attributes),
        ("ImageMetadata%s!", "SLxExperiment", experiment),
        ("ImageMetadataSeq%s|0!", "SLxPictureMetadata", described),
    ):
        xml = f'<?xml version="1.0"?><variant version="1.0">{nd2_xml("no_name", contents)}</variant>'
        chunks[name % ("LV" * (version == 3))] = nd2_entry(top, contents) if version == 3 else xml.encode()
    for number, frame in enumerate(frames[:stored]):
        rows = np.zeros((height, row), "u1")
        rows[:, : frame[0].nbytes] = np.ascontiguousarray(frame).view("u1").reshape(height, -1)
        chunks[f"ImageDataSeq|{number}!"] = bytes(8) + (rows.tobytes() if compression else zlib.compress(rows.data, 1))

    def chunk(name: str, data: bytes, padded: int = 64) -> bytes:
        return struct.pack(f"<IIQ{padded}s", 0x0ABECEDA, padded, len(data), name.encode()) + data

    parts = [chunk("ND2 FILE SIGNATURE CHUNK NAME01!", f"Ver{version}.0".encode().ljust(64, b"\0"), 32)]
    listed, place = b"", len(parts[0])
    for name, data in chunks.items():
        listed += name.encode() + struct.pack("<QQ", place, len(data))
        parts.append(chunk(name, data, 4072 if len(data) > 1000 else 64))  # as NIS-Elements pads them
        place += len(parts[-1])
    listed += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", place)
    return b"".join([*parts, chunk("ND2 FILEMAP SIGNATURE NAME 0001!", listed)])


def nd2_time_loop(count: int, period: float = 0.0) -> dict[str, Any]:
    return {"eType": 1, "uLoopPars": {"uiCount": count, "dStart": 0.0, "dPeriod": period, "dDuration": 0.0}}


def nd2_z_loop(count: int, step: float = 2.0) -> dict[str, Any]:
    return {"eType": 4, "uLoopPars": {"uiCount": count, "dZStep": step}}


def lif(images: Mapping[str, tuple[Array, str]], inside: str = "", version: int = 2) -> bytes:
    """Each image has its axes, slowest first: m for tiles, l for a sweep, and s for blue, green and red. Every step is
    0.5 um or 2 s. `inside` goes into each element Image."""
    elements, blocks = "", []
    for number, (name, (data, axes)) in enumerate(images.items()):
        strides = {axis: data.itemsize * int(np.prod(data.shape[i + 1 :])) for i, axis in enumerate(axes)}
        sizes, along = dict(zip(axes, data.shape, strict=True)), "s" if "s" in axes else "c"
        channels = "".join(
            f'<ChannelDescription DataType="{int(data.dtype.kind == "f")}" ChannelTag="{3 - c if along == "s" else 0}" '
            f'Resolution="{8 * data.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="1" Unit="" LUTName="Green" '
            f'IsLUTInverted="0" BytesInc="{c * strides.get(along, 0)}" BitInc="0"/>'
            for c in range(sizes.get(along, 1))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{" xyztlr   m".index(axis)}" NumberOfElements="{sizes[axis]}" Origin="0" '
            f'Length="{(sizes[axis] - 1) * (2 if axis == "t" else 5e-7)}" Unit="{"s" if axis == "t" else "m"}" '
            f'BitInc="0" BytesInc="{strides[axis]}"/>'
            for axis in reversed(axes)
            if axis not in "cs"
        )
        *folders, own = name.split("/")
        element = (
            f'<Element Name="{own}"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>'
            f"{dimensions}</Dimensions></ImageDescription>{inside}</Image></Data>"
            f'<Memory Size="{data.nbytes}" MemoryBlockID="MemBlock_{number}"/></Element>'
        )
        for folder in reversed(folders):
            element = f'<Element Name="{folder}"><Children>{element}</Children></Element>'
        elements += element
        label = f"MemBlock_{number}".encode("utf-16-le")
        fields = struct.pack("<BIBI" if version == 1 else "<BQBI", 42, data.nbytes, 42, len(label) // 2) + label
        blocks += [struct.pack("<II", 0x70, len(fields)) + fields, data.tobytes()]
    project = f'<Element Name="project"><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="{version}">{project}</LMSDataContainerHeader>'.encode("utf-16-le")
    return b"".join([struct.pack("<IIBI", 0x70, len(xml) + 5, 42, len(xml) // 2), xml, *blocks])


def lsm_settings(pinholes: Sequence[float]) -> bytes:
    """A recording of one track, with a detector for each diameter."""

    def block(entry: int, inside: bytes) -> bytes:
        return struct.pack("<3I", entry, 0, 0) + inside + struct.pack("<3I", 0xFFFFFFFF, 0, 0)

    used = struct.pack("<4I", 0x7000000B, 4, 4, 1)
    detectors = b"".join(block(0x70000000, used + struct.pack("<3Id", 0x70000009, 5, 8, one)) for one in pinholes)
    track = block(0x40000000, struct.pack("<4I", 0x40000006, 4, 4, 1) + block(0x60000000, detectors))
    return block(0x10000000, block(0x20000000, track))


def lsm_pieces(
    data: Array,
    *,
    lzw: bool = False,
    tiles: Sequence[tuple[float, float]] = (),
    gap: int = 0,
    pinholes: Sequence[float] = (),
) -> dict[int, bytes]:
    """Of tile, position, t, z, c, y, x, as bytes by their places. The strips lie `gap` apart. Pixels are 0.5 um."""
    count, positions, times, depth, channels, height, width = data.shape
    record = bytearray(512)
    struct.pack_into("<I7i", record, 0, 0x0400494C, 464, width, height, depth, channels, times, data.itemsize)
    struct.pack_into("<3d", record, 40, 5e-7, 5e-7, 2e-6)
    struct.pack_into("<H", record, 88, 6)
    struct.pack_into("<d", record, 112, 1.5)
    struct.pack_into("<2i", record, 264, positions, count)
    struct.pack_into("<I", record, 336, 520 * bool(tiles))
    struct.pack_into("<I", record, 124, (524 + 24 * len(tiles)) * bool(pinholes))
    head = bytes(record) + struct.pack("<I", len(tiles)) + b"".join(struct.pack("<3d", *at, 0) for at in tiles)
    head += lsm_settings(pinholes) if pinholes else b""
    pages, size = list(np.ndindex(data.shape[:4])), 2 + 12 * 11 + 4 + 12 * channels
    first = 8 + len(head)
    place = first + 2 * len(pages) * size
    pieces, offsets = {0: b"II*\0" + struct.pack("<I", first) + head, place: bytes(3)}, {}
    thumbnail, place = place, place + 3
    for page in sorted(pages, key=lambda at: at[2]):
        for c, plane in enumerate(data[page]):
            differences = np.diff(plane, prepend=np.zeros((height, 1), plane.dtype))
            pieces[place] = bytes(codec("lzw")(differences.tobytes())) if lzw else plane.tobytes()
            offsets[page, c] = place % 2**32
            place += len(pieces[place]) + gap
    for number in range(2 * len(pages)):
        at, small = first + number * size, number % 2
        strips = [thumbnail if small else offsets[pages[number // 2], c] for c in range(channels)]
        lengths, bits = [1 if small else data[pages[0]][0].nbytes] * channels, 8 if small else 8 * data.itemsize
        lists = at + size - 12 * channels
        tags = [
            (254, 4, 1, small),
            (256, 4, 1, 1 if small else width),
            (257, 4, 1, 1 if small else height),
            (258, 3, channels, lists + 8 * channels if channels > 1 else bits),  # an offset even for two
            (259, 3, 1, 5 if lzw and not small else 1),
            (273, 4, channels, lists if channels > 1 else strips[0]),
            (277, 3, 1, channels),
            (279, 4, channels, lists + 4 * channels if channels > 1 else lengths[0]),
            (284, 3, 1, 2),
            (317, 3, 1, 2 if lzw and not small else 1),
            (34412, 1, 512, 8) if number == 0 else (305, 2, 1, 0),
        ]
        following = 0 if number == 2 * len(pages) - 1 else at + size
        pieces[at] = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        pieces[at] += struct.pack(
            f"<{1 + 2 * channels}I{2 * channels}H", following, *strips, *lengths, *[bits] * 2 * channels
        )
    return pieces


def lsm(data: Array, **options: Any) -> bytes:
    return b"".join(piece for _, piece in sorted(lsm_pieces(data, **options).items()))


def deltavision(data: Array, order: str = "ctz", endian: str = "<") -> bytes:
    """Of t, c, z, y, x, taken every 3 s through a 1.42 NA lens."""
    times, channels, _, height, width = data.shape
    axes = ["tcz".index(axis) for axis in order]
    sections = np.zeros((*data.shape[:3], 40), endian + "f4")
    sections[..., 8 + 1] = 3 * np.arange(times)[:, None, None]
    sections[..., 8 + 10] = 490
    header = bytearray(1024)
    mode = {"u1": 0, "i2": 1, "f4": 2, "c8": 4, "u2": 6}[data.dtype.str[1:]]
    for place, layout, values in (
        (0, "4i", (width, height, sections[..., 0].size, mode)),
        (40, "3f", (0.1, 0.1, 0.25)),
        (92, "iH", (sections.nbytes, 0xC0A0)),
        (128, "2h", (8, 32)),
        (162, "h", (10612,)),
        (180, "2h", (times, ["ctz", "tzc", "tcz"].index(order))),
        (196, "6h", (channels, 525, 605, 680, 0, 0)),
    ):
        struct.pack_into(endian + layout, header, place, *values)
    stored = data.transpose([*axes, 3, 4]).astype(endian + data.dtype.str[1:])
    return bytes(header) + sections.transpose([*axes, 3]).tobytes() + bytes(stored.tobytes())


def gatan(
    images: Sequence[Array], units: Sequence[str] = ("nm", "nm", ""), version: int = 4, kind: str = "Image"
) -> bytes:
    """With a thumbnail before the images. Every step is 2."""
    word = ">Q" if version == 4 else ">I"
    codes = {"i2": 2, "i4": 3, "u2": 4, "u4": 5, "f4": 6, "f8": 7, "u1": 10, "c8": 7}
    types = {"i2": 1, "f4": 2, "c8": 3, "u1": 6, "i4": 7, "u2": 10, "u4": 11, "f8": 12}

    def body(value: Any) -> bytes:
        if isinstance(value, dict | list):
            items = list(value.items()) if isinstance(value, dict) else [("", item) for item in value]
            return b"\0\1" + struct.pack(word, len(items)) + b"".join(tag(*item) for item in items)
        value = np.frombuffer(value.encode("utf-16-le"), "u2") if isinstance(value, str) else np.asarray(value)
        info = [20, codes[value.dtype.str[1:]], value.size] if value.ndim else [codes[value.dtype.str[1:]]]
        return b"%%%%" + b"".join(struct.pack(word, one) for one in (len(info), *info)) + bytes(value.tobytes())

    def tag(name: str, value: Any) -> bytes:
        made = body(value)
        start = struct.pack(">BH", 20 if isinstance(value, dict | list) else 21, len(name)) + name.encode()
        return start + (struct.pack(word, len(made)) if version == 4 else b"") + made

    def image(number: int, data: Array) -> dict[str, Any]:
        scales = [{"Origin": np.float32(0), "Scale": np.float32(2), "Units": unit} for unit in units[: data.ndim]]
        facts = {"Calibrations": {"Dimension": scales}, "Data": data, "DataType": np.uint32(types[data.dtype.str[1:]])}
        facts |= {"Dimensions": list(map(np.uint32, data.shape[::-1]))}
        return {"ImageData": facts, "Name": f"image {number}", "ImageTags": {"Meta Data": {"Format": kind}}}

    listed = [image(*pair) for pair in enumerate([np.zeros((2, 2), "u1"), *images])]
    root = body({"ImageList": listed, "Thumbnails": [{"ImageIndex": np.uint32(0)}]})
    return struct.pack(">I", version) + struct.pack(word, len(root)) + struct.pack(">I", 1) + root + bytes(8)


def n5(data: Array, block: Sequence[int], compression: str = "gzip", cut: bool = True) -> dict[str, bytes]:
    """The files of a dataset, by their names. Blocks at the edges are cut to size, or else filled up."""
    settings = {"dimensions": data.shape[::-1], "blockSize": block[::-1], "dataType": data.dtype.name}
    files = {"attributes.json": json.dumps(settings | {"compression": {"type": compression}}).encode()}
    for at in np.ndindex(*(-(-size // side) for size, side in zip(data.shape, block, strict=True))):
        part = data[tuple(slice(i * side, (i + 1) * side) for i, side in zip(at, block, strict=True))]
        part = part if cut else np.pad(part, [(0, side - size) for side, size in zip(block, part.shape, strict=True)])
        values = part.astype(part.dtype.newbyteorder(">")).tobytes()
        values = values if compression == "raw" else bytes(codec(compression)(values))
        files["/".join(map(str, at[::-1]))] = struct.pack(f">HH{part.ndim}I", 0, part.ndim, *part.shape[::-1]) + values
    return files
