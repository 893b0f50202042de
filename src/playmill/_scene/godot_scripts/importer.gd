# Says when the editor has imported a project's assets, as it does not quit by itself without a screen.
tool
extends EditorPlugin

var _quiet = 0


func _process(_delta):
	var files = get_editor_interface().get_resource_filesystem()
	_quiet = 0 if files.is_scanning() else _quiet + 1
	if _quiet == 10:
		printerr("playmill: imported")
