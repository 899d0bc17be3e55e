package ablotest

import "net/url"

const maxBatchReads = 50

type batchedRead struct {
	Kind  string            `json:"kind"`
	Model string            `json:"model"`
	ID    string            `json:"id"`
	Query map[string]string `json:"query"`
}

// Guess: each read of a batch is metered as if it came alone.
func (s *Server) readBatch(c *call) (any, *refusal) {
	var body struct {
		Reads []batchedRead `json:"reads"`
	}
	if refused := c.decode(&body); refused != nil {
		return nil, refused
	}
	if len(body.Reads) == 0 || len(body.Reads) > maxBatchReads {
		return nil, invalid("invalid_body", "reads", "A batch takes 1 to %d reads.", maxBatchReads)
	}
	for _, read := range body.Reads {
		if read.Model == "" || (read.Kind != "list" && (read.Kind != "read" || read.ID == "")) {
			return nil, invalid("invalid_body", "reads", "Each read is a list of a model, or a read of a model and an id.")
		}
	}
	results := make([]object, len(body.Reads))
	for i, read := range body.Reads {
		reply, refused := s.readAlone(*c, read)
		results[i] = object{"result": reply}
		if refused != nil {
			results[i] = object{"status": refused.status, "error": refused.envelope(c.header.Get("X-Request-Id"))}
		}
	}
	return object{"results": results}, nil
}

// readAlone answers one read of a batch, and spells its model as it was asked for.
func (s *Server) readAlone(c call, read batchedRead) (any, *refusal) {
	query := url.Values{}
	for name, text := range read.Query {
		query.Set(name, text)
	}
	c.Request = c.Clone(c.Context())
	c.URL.RawQuery = query.Encode()
	c.SetPathValue("model", read.Model)
	c.SetPathValue("id", read.ID)
	handle := (*Server).getRow
	if read.Kind == "list" {
		handle = (*Server).listRows
	}
	reply, refused := metered(handle)(s, &c)
	switch result := reply.(type) {
	case modelRead:
		result.Model = read.Model
		reply = result
	case modelPage:
		result.Model = read.Model
		reply = result
	}
	return reply, refused
}
