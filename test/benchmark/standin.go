package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
)

// serveLists stands in for the API server of a cluster that is too large to store here, and in which
// nothing changes. It has a list for each of some resources, and an empty one for any other. It passes every check of permissions.
func serveLists(lists map[string]runtime.Object) *httptest.Server {
	return httptest.NewServer(listHandler(lists))
}

func listHandler(lists map[string]runtime.Object) http.HandlerFunc {
	encoded := map[string][]byte{"selfsubjectaccessreviews": []byte(`{"status": {"allowed": true}}`)}
	for resource, list := range lists {
		encoded[resource] = must(json.Marshal(list))
	}
	return func(response http.ResponseWriter, request *http.Request) {
		response.Header().Set("Content-Type", runtime.ContentTypeJSON)
		switch query, list := request.URL.Query(), encoded[path.Base(request.URL.Path)]; {
		case query.Has("sendInitialEvents"):
			response.WriteHeader(http.StatusUnprocessableEntity) // As an older Kubernetes does.
		case query.Has("watch"):
			response.(http.Flusher).Flush()
			<-request.Context().Done()
		case list == nil:
			_, _ = response.Write([]byte("{}"))
		default:
			_, _ = response.Write(list)
		}
	}
}
