package postwind

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/surewrite/surewrite/internal/codec"
	"github.com/surewrite/surewrite/internal/pipeline"
)

// Call reaches any route under /api/v1, with the same keys, retries and
// outcomes as the typed calls. path starts after that prefix and may have a
// query; build it with [Path] if it holds ids. in is sent as JSON and the reply
// is decoded into out. Either may be nil.
func (c *Client) Call(ctx context.Context, method, path string, in, out any, opts ...WriteOption) error {
	o := collect(opts)
	if target := reflect.ValueOf(out); out != nil && (target.Kind() != reflect.Pointer || target.IsNil()) {
		o.Refuse(fmt.Errorf("the reply cannot be decoded into a %T: pass a pointer", out))
	}
	req := c.request(method, path, in)
	var lost *LostSecretError
	_, err := c.pipe.Send(ctx, pipeline.Call{Request: req, Options: *o, Accept: func(reply pipeline.Reply) error {
		noBodyMeant := len(reply.Body) == 0 && (reply.Status != http.StatusOK || req.HTTP.Method == http.MethodHead)
		lost = lostSecretIn(req.HTTP.URL, reply)
		if lost != nil || out == nil || noBodyMeant {
			return nil
		}
		return codec.UnmarshalOver(reply.Body, out)
	}})
	if lost != nil {
		return lost
	}
	return err
}

// Path joins segments into a path for [Client.Call], escaping each.
func Path(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		// An empty segment stays visible to Call's check, even at the end.
		path.WriteString("/" + cmp.Or(url.PathEscape(segment), "/"))
	}
	return path.String()
}

func (c *Client) request(method, path string, in any) pipeline.Request {
	if err := checkPath(path); err != nil {
		return pipeline.Request{Err: err}
	}
	if _, ok := in.([]byte); ok {
		return pipeline.Request{Err: errors.New("a []byte would be sent as base64: pass a json.RawMessage")}
	}
	if method == "" {
		return pipeline.Request{Err: fmt.Errorf("the method for %q is empty", path)}
	}
	req := pipeline.Built(http.NewRequest(strings.ToUpper(method), c.pipe.Server()+"v1/"+strings.TrimPrefix(path, "/"), nil))
	if in != nil && req.Err == nil {
		req.HTTP.Header.Set("Content-Type", "application/json")
		req.Body, req.Err = json.Marshal(in)
	}
	return req
}

func checkPath(path string) error {
	route, query, _ := strings.Cut(strings.TrimPrefix(path, "/"), "?")
	switch {
	case strings.Contains(route, "://") || strings.HasPrefix(route, "api/v1/"):
		return fmt.Errorf("the path %q must start after /api/v1", route)
	case strings.Contains(path, "#") || strings.Contains(query, " "):
		return fmt.Errorf(`the path %q has a "#" or a space that is not escaped`, route)
	}
	for escaped := range strings.SplitSeq(strings.TrimSuffix(route, "/"), "/") {
		segment, err := url.PathUnescape(escaped)
		if err := cmp.Or(err, pipeline.CheckSegment("segment", segment)); err != nil {
			return fmt.Errorf("the path %q: %w", route, err)
		}
	}
	return nil
}
