package rowjson

import "fmt"

// renderer writes a value after an edit, from the stored bytes wherever the edit left them alone.
type renderer struct {
	out    []byte
	values *valueCheck
}

func (r *renderer) value(n *node) error {
	switch origin := n.origin; {
	case n.intact && origin.stored != nil:
		r.out = append(r.out, origin.stored.raw...)
		return nil
	case origin != nil && origin.frozen != "":
		return &FieldError{origin.path(), fmt.Errorf("%s: replace the whole field with Update", origin.frozen)}
	case n.isList():
		return r.list(n)
	case n.isObject():
		return r.object(n)
	}
	r.out = append(r.out, n.raw...)
	if err := r.values.scalar(n.raw); err != nil {
		return &FieldError{n.path(), err}
	}
	return nil
}

func (r *renderer) list(n *node) error {
	r.out = append(r.out, '[')
	for i, element := range n.children {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		if err := r.value(element); err != nil {
			return err
		}
	}
	r.out = append(r.out, ']')
	return nil
}

func (r *renderer) object(n *node) error {
	var stored *node
	if n.origin.isObject() && n.origin.stored.isObject() {
		stored = n.origin.stored
	}
	r.out = append(r.out, '{')
	if stored != nil {
		for _, storedMember := range stored.children {
			if err := r.storedMember(n, storedMember); err != nil {
				return err
			}
		}
	}
	for _, member := range n.children {
		before := n.origin.member(member.name)
		switch {
		case stored == nil && member.omitted, member.isDropped():
		case stored != nil && before != nil && (before.stored != nil || member.isStill(before)):
		default:
			r.out = appendName(r.out, member.quotedName)
			if err := r.value(member); err != nil {
				return err
			}
		}
	}
	r.out = append(r.out, '}')
	return nil
}

// storedMember writes what has become of a stored member in the object n, under its stored name.
func (r *renderer) storedMember(n, stored *node) error {
	before := stored.seenAs
	if before == nil {
		if n.member(stored.name) == nil {
			r.out = appendMember(r.out, stored.quotedName, stored.raw)
		}
		return nil
	}
	switch after := n.member(before.name); {
	case after.isStill(before):
		r.out = appendMember(r.out, stored.quotedName, stored.raw)
	case after != nil && !after.isDropped():
		r.out = appendName(r.out, stored.quotedName)
		return r.value(after)
	}
	return nil
}

// isDropped reports whether n is a nil that its tag leaves out. Other zero values are written in spite of the tag.
func (n *node) isDropped() bool { return n.omitted && n.isNull() }
