package postwindtest

import "github.com/surewrite/surewrite/internal/peek"

// pageOutlet lets Server embed the outlet for the page of "surewrite dev" under an unexported name.
type pageOutlet = peek.Outlet[peek.Postwind]

type pageView struct{ *Server }

func (v pageView) Watch(ended func(peek.Request)) { v.network.Watch(ended) }

func (v pageView) Resources() []peek.Resource {
	v.mu.Lock()
	defer v.mu.Unlock()
	var all []peek.Resource
	for project, lists := range v.lists {
		for _, list := range lists {
			all = append(all, peek.Resource{Project: project, Kind: "list", ID: list.ID, Name: list.Name})
		}
	}
	for campaign, times := range v.launches {
		all = append(all, peek.Resource{Project: campaign.project, Kind: "campaign", ID: campaign.id, State: "launched", Times: times})
	}
	for domain, times := range v.verifications {
		all = append(all, peek.Resource{Project: domain.project, Kind: "domain", ID: domain.id, State: "verified", Times: times})
	}
	for project, keys := range v.issued {
		for _, key := range keys {
			shown := peek.Resource{Project: project, Kind: "API key", ID: key.id, Name: key.name}
			if key.revoked {
				shown.State = "revoked"
			}
			all = append(all, shown)
		}
	}
	return all
}
