package ablotest

import "regexp"

var groupPattern = regexp.MustCompile(`(?s)^[a-z][a-z0-9_]*:.+$`)

func checkGroup(group, param string) *refusal {
	if !groupPattern.MatchString(group) {
		return invalid("invalid_sync_group", param, "Group %q is not a lower-case kind, a colon and an id.", group)
	}
	return nil
}

// checkMintedGroups allows "default", which a premise may not name.
func checkMintedGroups(groups []string) *refusal {
	for _, group := range groups {
		if refused := checkGroup(group, "syncGroups"); refused != nil && group != "default" {
			return refused
		}
	}
	return nil
}
