# The agent as the engine's own character: an upright cylinder, with its origin at its feet.
extends KinematicBody

const SKIN = 0.02  # the engine keeps a body a little away from what it touches

var agent


func _init(given):
	agent = given
	var shape = CylinderShape.new()
	shape.radius = max(agent.radius - SKIN, agent.radius / 2)
	shape.height = agent.height - SKIN
	shape.margin = 0.001
	var holder = create_shape_owner(self)
	shape_owner_set_transform(holder, Transform(Basis(), Vector3.UP * agent.height / 2))
	shape_owner_add_shape(holder, shape)


# Along the ground, sliding on walls and taking steps.
func advance(motion):
	var start = translation
	_slide(motion)
	var gained = (translation - start).dot(motion)
	if gained < 0.9 * motion.length_squared():
		var plain = translation
		translation = start
		_move(Vector3.UP * (agent.step + 0.005))
		var lifted = translation.y - start.y
		_slide(motion)
		_move(Vector3.DOWN * lifted)
		if (translation - start).dot(motion) <= gained + 0.05 * motion.length_squared():
			translation = plain


# Whether it has landed.
func sink(depth):
	return _move(Vector3.DOWN * depth) != null


func _slide(motion):
	for _bounce in 3:
		var hit = _move(motion)
		if hit == null:
			return
		var wall = Vector3(hit.normal.x, 0, hit.normal.z)
		if wall.length() < 0.01:
			return
		motion = hit.remainder.slide(wall.normalized())


func _move(motion):
	return move_and_collide(motion, false)
