name: voxmill
display_name: voxmill
contributions:
  commands:
    - {id: voxmill.read, title: Open with voxmill, python_name: "voxmill.napari.files:get_reader"}
    - {id: voxmill.write_image, title: Save an image with voxmill, python_name: "voxmill.napari.files:write_image"}
    - {id: voxmill.write_labels, title: Save labels with voxmill, python_name: "voxmill.napari.files:write_labels"}
    - {id: voxmill.paint, title: Paint to segment, python_name: "voxmill.napari.painter:Painter"}
    - {id: voxmill.operations, title: Operations, python_name: "voxmill.napari.operations:Operations"}
    - {id: voxmill.sample, title: Tomogram with strokes, python_name: "voxmill.napari.files:sample"}
  readers:
    - command: voxmill.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.png", "*.nii", "*.nii.gz", "*.hdr", "*.img", "*.img.gz", "*.mrc", "*.mrc.gz", "*.mrcs",
         "*.map", "*.map.gz", "*.rec", "*.st", "*.ali", "*.ccp4", "*.h5", "*.hdf5", "*.hdf", "*.nxs", "*.ims", "*.zarr", "*.npy",
         "*.n5", "*.czi", "*.nd2", "*.lif", "*.lsm", "*.dv", "*.r3d", "*.dm3", "*.dm4", "*.nrrd", "*.nhdr", "*.mgz", "*.mgh",
         "*.jpg", "*.jpeg", "*.dcm", "*.ima"]
  writers:
    - command: voxmill.write_image
      display_name: voxmill
      layer_types: [image]
      filename_extensions: [.tif, .tiff, .zarr, .nii, .nii.gz, .mrc, .h5, .npy]
    - command: voxmill.write_labels
      display_name: voxmill
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .zarr, .nii, .nii.gz, .mrc, .h5, .npy]
  widgets:
    - {command: voxmill.paint, display_name: Paint to segment}
    - {command: voxmill.operations, display_name: Operations}
  sample_data:
    - {command: voxmill.sample, key: tomogram, display_name: Tomogram with strokes}
